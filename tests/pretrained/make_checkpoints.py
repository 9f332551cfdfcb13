"""Writes a tiny random checkpoint of each family, and the answers that Transformers gives for it.

Run it in the peers' environment: `.venv-peers/bin/python tests/pretrained/make_checkpoints.py`.
"""

import copy
import io
import json
import shutil
import tempfile
from pathlib import Path

import peft
import sentencepiece
import tokenizers
import torch
import transformers as hf
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors, trainers

FOLDER = Path(__file__).with_name("files")
SOURCES = [
    "the dog runs",
    "a",
    "où est le café ? the cat sleeps, and the dog runs home 北",
    "a  cat ",
]
TARGETS = ["le chien court", "un chat dort à la maison, et le chien court", "où", "un chat"]
CONVERSATION = [
    {"role": "user", "content": "the dog"},
    {"role": "assistant", "content": "le chien"},
    {"role": "user", "content": "the cat"},
    {"role": "assistant", "content": "un chat dort"},
]
TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}"
    "{{ '<turn>' + message['role'] + '\n' + message['content'] + eos_token + '\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<turn>assistant\n' }}{% endif %}"
)
CORPUS = [text.replace("北", "") for text in SOURCES + TARGETS] * 4
NEW_TOKENS = 12


def trained(kind, special, single=None, pair=None):
    if kind == "bytes":
        core = tokenizers.Tokenizer(models.BPE())
        core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        core.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(
            vocab_size=280, special_tokens=special, initial_alphabet=alphabet
        )
    elif kind == "unigram":
        core = tokenizers.Tokenizer(models.Unigram())
        steps = [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
        core.pre_tokenizer = pre_tokenizers.Sequence(steps)
        core.decoder = decoders.Metaspace()
        trainer = trainers.UnigramTrainer(vocab_size=50, special_tokens=special, unk_token="<unk>")
    else:
        core = tokenizers.Tokenizer(models.WordPiece(unk_token="[UNK]"))
        core.normalizer = normalizers.BertNormalizer()
        core.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        core.decoder = decoders.WordPiece()
        trainer = trainers.WordPieceTrainer(vocab_size=60, special_tokens=special)
    core.train_from_iterator(CORPUS, trainer)
    if single:
        ids = [(token, core.token_to_id(token)) for token in special]
        core.post_processor = processors.TemplateProcessing(single, pair, ids)
    return core


def wrapped(core, **settings):
    return hf.PreTrainedTokenizerFast(tokenizer_object=core, **settings)


def t5_tokenizer():
    core = trained("unigram", ["<pad>", "</s>", "<unk>"], "$A </s>", "$A </s> $B </s>")
    return wrapped(core, eos_token="</s>", unk_token="<unk>", clean_up_tokenization_spaces=True)


def roberta_tokenizer(kind="bytes"):
    special = ["<s>", "<pad>", "</s>", "<unk>"]
    core = trained(kind, special, "<s> $A </s>", "<s> $A </s> </s> $B </s>")
    return wrapped(core, eos_token="</s>", unk_token="<unk>")


def bert_tokenizer():
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
    return wrapped(trained("pieces", special, "[CLS] $A [SEP]", "[CLS] $A [SEP] $B:1 [SEP]:1"))


def marian_tokenizer(scratch):
    pieces = {}
    for side, texts in (("source", CORPUS[:4]), ("target", TARGETS)):
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts),
            model_writer=model,
            vocab_size=32,
            hard_vocab_limit=False,
            normalization_rule_name="identity",
            minloglevel=2,
        )
        (scratch / f"{side}.spm").write_bytes(model.getvalue())
        processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
        pieces |= dict.fromkeys(map(processor.id_to_piece, range(3, len(processor))))
    tokens = ["</s>", "<unk>", ">>fr<<", *pieces, "<pad>"]
    (scratch / "vocab.json").write_text(json.dumps({x: n for n, x in enumerate(tokens)}))
    names = ("source.spm", "target.spm", "vocab.json")
    return hf.MarianTokenizer(*(str(scratch / name) for name in names))


def randomized(model):
    """Biases and norms too, which start at 0 and 1 and would hide a mistake."""
    for name, weight in [*model.named_parameters(), *model.named_buffers()]:
        if weight.requires_grad or name == "final_logits_bias":
            is_scale = weight.ndim == 1 and name.endswith("weight")
            weight.data = (torch.randn_like(weight) * 0.3 + is_scale).bfloat16().float()
    return model.eval()


def generators(scratch):
    words = t5_tokenizer()
    sizes = {"vocab_size": len(words) + 3, "d_model": 8, "d_kv": 6, "d_ff": 12, "num_heads": 2}
    sizes |= {"num_layers": 2, "decoder_start_token_id": 0}
    sizes |= {"relative_attention_num_buckets": 8, "relative_attention_max_distance": 12}
    yield "t5", words, hf.T5ForConditionalGeneration(hf.T5Config(**sizes))
    config = hf.T5Config(**sizes, feed_forward_proj="gated-gelu", tie_word_embeddings=False)
    flan = hf.T5ForConditionalGeneration(config)
    flan.lm_head.weight = torch.nn.Parameter(flan.lm_head.weight.clone())
    yield "flan_t5", words, flan

    sizes = {"d_model": 8, "encoder_layers": 1, "decoder_layers": 2, "max_position_embeddings": 64}
    for stack in ("encoder", "decoder"):
        sizes |= {f"{stack}_attention_heads": 2, f"{stack}_ffn_dim": 12}
    words = roberta_tokenizer()
    bart = hf.BartForConditionalGeneration(hf.BartConfig(vocab_size=len(words), **sizes))
    bart.generation_config.update(forced_bos_token_id=0, no_repeat_ngram_size=3, min_length=4)
    yield "bart", words, bart
    words = marian_tokenizer(scratch)
    padding = words.pad_token_id
    sizes |= {"pad_token_id": padding, "decoder_start_token_id": padding, "scale_embedding": True}
    marian = hf.MarianMTModel(
        hf.MarianConfig(vocab_size=len(words), activation_function="swish", **sizes)
    )
    marian.generation_config.update(bad_words_ids=[[padding]])
    yield "marian", words, marian

    words = wrapped(trained("bytes", ["<|endoftext|>"]), eos_token="<|endoftext|>")
    sizes = {"n_embd": 8, "n_layer": 2, "n_head": 2, "n_positions": 96}
    config = hf.GPT2Config(vocab_size=len(words), bos_token_id=0, eos_token_id=0, **sizes)
    gpt2 = hf.GPT2LMHeadModel(config)
    gpt2.generation_config.update(no_repeat_ngram_size=2)
    yield "gpt2", words, gpt2
    core = trained("bytes", ["<turn>", "<s>", "</s>"], "<s> $A", "<s> $A <s> $B")
    words = wrapped(core, bos_token="<s>", eos_token="</s>", chat_template=TEMPLATE)
    sizes = {"hidden_size": 16, "intermediate_size": 12, "num_hidden_layers": 2}
    sizes |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 256}
    config = hf.LlamaConfig(vocab_size=len(words), rope_theta=50.0, **sizes)
    yield "llama", words, hf.LlamaForCausalLM(config)


def encoders():
    labels = {"id2label": {0: "bad", 1: "good", 2: "so-so"}, "max_position_embeddings": 128}
    sizes = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, **labels}
    sizes["intermediate_size"] = 12
    words = bert_tokenizer()
    config = hf.BertConfig(vocab_size=len(words), **sizes)
    yield "bert", words, hf.BertForSequenceClassification(config)
    config = hf.DistilBertConfig(
        vocab_size=len(words), dim=8, n_layers=2, n_heads=2, hidden_dim=12, **labels
    )
    yield "distilbert", words, hf.DistilBertForSequenceClassification(config)
    words = roberta_tokenizer()
    config = hf.RobertaConfig(vocab_size=len(words), type_vocab_size=1, **sizes)
    yield "roberta", words, hf.RobertaForSequenceClassification(config)
    words = roberta_tokenizer("unigram")
    config = hf.XLMRobertaConfig(vocab_size=len(words), type_vocab_size=1, **sizes)
    yield "xlm_roberta", words, hf.XLMRobertaForMaskedLM(config)


def total_log_prob(logits, labels):
    chosen = logits[0].log_softmax(-1).gather(1, labels.clamp(min=0)[:, None])[:, 0]
    return chosen[labels >= 0].sum().item()


def generator_answers(words, model):
    answers = {"ids": [words(text).input_ids for text in SOURCES], "log_probs": [], "greedy": []}
    for ids, target in zip(answers["ids"], TARGETS, strict=True):
        inputs = torch.tensor([ids])
        written = model.generate(input_ids=inputs, max_new_tokens=NEW_TOKENS)[0]
        if model.config.is_encoder_decoder:
            labels = torch.tensor(words(text_target=target).input_ids)
            logits = model(input_ids=inputs, labels=labels[None]).logits
        else:
            written = written[len(ids) :]
            completion = words(target, add_special_tokens=False).input_ids
            labels = torch.tensor([*completion, words.eos_token_id])
            logits = model(input_ids=torch.tensor([ids + completion])).logits[:, len(ids) - 1 :]
        answers["log_probs"].append(total_log_prob(logits, labels))
        answers["greedy"].append(words.decode(written, skip_special_tokens=True))
    return answers


def chat_answers(words, model):
    def ids_of(count, **settings):
        return words.apply_chat_template(CONVERSATION[:count], **settings)["input_ids"]

    ids = ids_of(4)
    labels = torch.full([len(ids)], -1)
    for turn in (1, 3):  # A reply and its end token, without the line break after that.
        span = slice(len(ids_of(turn, add_generation_prompt=True)), len(ids_of(turn + 1)) - 1)
        labels[span] = torch.tensor(ids[span])
    prompt = ids_of(3, add_generation_prompt=True)
    written = model.generate(torch.tensor([prompt]), max_new_tokens=NEW_TOKENS)[0, len(prompt) :]
    return {
        "log_prob": total_log_prob(model(torch.tensor([ids[:-1]])).logits, labels[1:]),
        "greedy": words.decode(written, skip_special_tokens=True),
    }


def encoder_answers(words, model):
    def states(*texts):
        inputs = words(
            *texts, return_tensors="pt", return_token_type_ids=model.config.model_type == "bert"
        )
        return model.base_model(**inputs).last_hidden_state[0]

    answers = {
        "ids": [words(text).input_ids for text in SOURCES],
        "means": [states(text).mean(0).tolist() for text in SOURCES],
        "firsts": [states(text)[0].tolist() for text in SOURCES],
        "pair_ends": [states(*pair)[-1].tolist() for pair in zip(SOURCES, TARGETS, strict=True)],
    }
    if hasattr(model, "classifier"):
        logits = [model(torch.tensor([ids])).logits[0] for ids in answers["ids"]]
        answers["probabilities"] = [each.softmax(0).tolist() for each in logits]
    return answers


def save(name, words, model):
    folder = FOLDER / name
    words.save_pretrained(folder)
    if name == "llama":  # As SmolLM2 is stored. The weights lose nothing: see `randomized`.
        copy.deepcopy(model).bfloat16().save_pretrained(folder)
    else:
        model.save_pretrained(folder, max_shard_size="6KB" if name == "flan_t5" else "1GB")
    if name == "marian":  # As many opus-mt models are.
        (folder / "model.safetensors").unlink()
        torch.save(model.state_dict(), folder / "pytorch_model.bin")
    compact = folder / "tokenizer.json"
    if compact.exists():
        compact.write_text(json.dumps(json.loads(compact.read_text()), separators=(",", ":")))


@torch.no_grad()
def main():
    shutil.rmtree(FOLDER, ignore_errors=True)
    torch.manual_seed(0)
    answers = {"sources": SOURCES, "targets": TARGETS, "conversation": CONVERSATION}
    with tempfile.TemporaryDirectory() as scratch:
        for name, words, model in generators(Path(scratch)):
            answers[name] = generator_answers(words, randomized(model))
            save(name, words, model)
    answers["chat"] = chat_answers(words, model)
    settings = peft.LoraConfig(
        r=2, lora_alpha=4, target_modules=["q_proj", "down_proj"], init_lora_weights=False
    )
    adapted = peft.get_peft_model(model, settings).eval()
    answers["llama_adapters"] = generator_answers(words, adapted)
    adapted.save_pretrained(FOLDER / "llama_adapters")
    (FOLDER / "llama_adapters" / "README.md").unlink()
    for name, words, model in encoders():
        answers[name] = encoder_answers(words, randomized(model))
        save(name, words, model)
    answers["versions"] = {each.__name__: each.__version__ for each in (hf, peft)}
    (FOLDER / "answers.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    main()
