"""Writes tiny checkpoints of the newer families, with tokenizers in the form that the hub has.

Run it in the peers' environment: `.venv-peers/bin/python tests/pretrained/make_families.py`.
"""

import io
import json
import shutil

import sentencepiece
import tokenizers
import torch
import transformers as hf
from make_checkpoints import (
    CONVERSATION,
    CORPUS,
    NEW_TOKENS,
    SOURCES,
    TARGETS,
    generator_answers,
    randomized,
    total_log_prob,
    trained,
    wrapped,
)
from make_checkpoints import FOLDER as OLDER_FAMILIES
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES

FOLDER = OLDER_FAMILIES.with_name("families")
DECODER = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
DECODER |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 512}
SEQ2SEQ = {"d_model": 8, "encoder_layers": 1, "decoder_layers": 2, "max_position_embeddings": 128}
SEQ2SEQ |= {f"{x}_attention_heads": 2 for x in ("encoder", "decoder")}
SEQ2SEQ |= {f"{x}_ffn_dim": 12 for x in ("encoder", "decoder")}
T5 = {"d_model": 8, "d_kv": 6, "d_ff": 12, "num_heads": 2, "num_layers": 2}
T5 |= {"feed_forward_proj": "gated-gelu", "decoder_start_token_id": 0, "tie_word_embeddings": False}
LLAMA3_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def template(start, opening, closing, content="message['content']"):
    def turn(role):
        return opening.replace("ROLE", f"' + {role} + '")

    return (
        f"{start}{{% for message in messages %}}"
        f"{{{{ '{turn('message.role')}' + {content} + '{closing}' }}}}"
        f"{{% endfor %}}{{% if add_generation_prompt %}}"
        f"{{{{ '{opening.replace('ROLE', 'assistant')}' }}}}{{% endif %}}"
    )


def pieces(folder, file, kind, **ids):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS),
        model_writer=model,
        model_type=kind,
        vocab_size=60,
        hard_vocab_limit=False,
        normalization_rule_name="identity",
        minloglevel=2,
        **ids,
    )
    (folder / file).write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [processor.id_to_piece(x) for x in range(len(processor))]


def from_files(folder, **settings):
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return getattr(hf, settings["tokenizer_class"]).from_pretrained(folder)


def saved(folder, words):
    words.save_pretrained(folder)
    return words


def byte_fallback_pairs(special):
    """Return the vocabulary and merges of a BPE that reads as SentencePiece does."""
    core = tokenizers.Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.Metaspace()
    core.train_from_iterator(CORPUS, trainers.BpeTrainer(vocab_size=50))
    model = json.loads(core.to_str())["model"]
    tokens = [*special, *(f"<0x{x:02X}>" for x in range(256)), *model["vocab"]]
    return {x: n for n, x in enumerate(tokens)}, [tuple(pair) for pair in model["merges"]]


def qwen_tokenizer(folder):
    model = json.loads(trained("bytes", []).to_str())["model"]
    words = hf.Qwen2Tokenizer(model["vocab"], [tuple(pair) for pair in model["merges"]])
    words.add_special_tokens({"extra_special_tokens": ["<|im_start|>"], "eos_token": "<|im_end|>"})
    words.chat_template = template("", "<|im_start|>ROLE\n", "<|im_end|>\n")
    return saved(folder, words)


def qwen2(folder):
    words = qwen_tokenizer(folder)
    ends = [words.eos_token_id, words.pad_token_id]
    window = {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": 1}
    config = hf.Qwen2Config(vocab_size=len(words) + 5, eos_token_id=ends, **window, **DECODER)
    model = hf.Qwen2ForCausalLM(config)
    model.generation_config.update(repetition_penalty=1.3)
    return words, model


def qwen3(folder):
    words = qwen_tokenizer(folder)
    sizes = {"head_dim": 16, "tie_word_embeddings": True, "sliding_window": 5, **DECODER}
    config = hf.Qwen3Config(vocab_size=len(words), eos_token_id=words.eos_token_id, **sizes)
    return words, hf.Qwen3ForCausalLM(config)


def llama3(folder):
    special = ["<|begin_of_text|>", "<|end_of_text|>", "<|eot_id|>", "<|head|>"]
    core = trained("bytes", special, "<|begin_of_text|> $A")
    split = pre_tokenizers.Split(tokenizers.Regex(LLAMA3_SPLIT), "isolated")
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    core.pre_tokenizer = pre_tokenizers.Sequence([split, as_bytes])
    core.model.ignore_merges = True
    chat = template("{{ bos_token }}", "<|head|>ROLE\n\n", "<|eot_id|>", "message.content | trim")
    words = wrapped(core, bos_token=special[0], eos_token=special[2], chat_template=chat)
    rotary = {"rope_type": "llama3", "rope_theta": 500.0, "factor": 8.0, "low_freq_factor": 1.0}
    rotary |= {"high_freq_factor": 4.0, "original_max_position_embeddings": 64}
    ids = {"vocab_size": len(words), "bos_token_id": 0, "eos_token_id": [1, 2]}
    config = hf.LlamaConfig(rope_parameters=rotary, **ids, **DECODER)
    return saved(folder, words), hf.LlamaForCausalLM(config)


def tinyllama(folder):
    """Its `tokenizer.json` has the older normaliser, which Transformers replaces."""
    vocabulary, merges = byte_fallback_pairs(["<unk>", "<s>", "</s>"])
    core = tokenizers.Tokenizer(
        models.BPE(vocabulary, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True)
    )
    core.add_special_tokens(["<unk>", "<s>", "</s>"])
    core.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    core.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1)])
    core.post_processor = processors.TemplateProcessing("<s> $A", None, [("<s>", 1)])
    core.save(str(folder / "tokenizer.json"))
    settings = {"legacy": False, "chat_template": template("", "<|ROLE|>\n", "</s>\n")}
    roles = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
    words = from_files(folder, tokenizer_class="LlamaTokenizer", **roles, **settings)
    return words, hf.LlamaForCausalLM(hf.LlamaConfig(vocab_size=len(words), **DECODER))


def gemma3(folder):
    turns = ["<start_of_turn>", "<end_of_turn>"]
    vocabulary, merges = byte_fallback_pairs(["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", *turns])
    words = hf.GemmaTokenizer(vocabulary, merges, extra_special_tokens=turns, add_bos_token=True)
    rows = len(words)
    words.add_tokens(["<image_soft_token>"], special_tokens=True)  # As there, it has no row.
    words.chat_template = template("{{ bos_token }}", f"{turns[0]}ROLE\n", f"{turns[1]}\n")
    sizes = {**DECODER, "num_hidden_layers": 6, "num_key_value_heads": 1, "intermediate_size": 8}
    sizes |= {"num_attention_heads": 2, "head_dim": 8, "query_pre_attn_scalar": 5}
    rotary = {
        "full_attention": {"rope_type": "linear", "factor": 2.0, "rope_theta": 900.0},
        "sliding_attention": {"rope_type": "default", "rope_theta": 30.0},
    }
    config = hf.Gemma3TextConfig(
        vocab_size=rows, sliding_window=4, rope_parameters=rotary, eos_token_id=[1, 6], **sizes
    )
    return saved(folder, words), hf.Gemma3ForCausalLM(config)


def m2m100(folder):
    tokens = pieces(folder, "sentencepiece.bpe.model", "bpe")
    tokens = ["<s>", "<pad>", "</s>", "<unk>", *sorted(tokens[3:])]
    (folder / "vocab.json").write_text(json.dumps({x: n for n, x in enumerate(tokens)}))
    codes = [f"__{code}__" for code in FAIRSEQ_LANGUAGE_CODES["m2m100"]]
    words = from_files(folder, tokenizer_class="M2M100Tokenizer", additional_special_tokens=codes)
    config = hf.M2M100Config(vocab_size=len(tokens) + 108, **SEQ2SEQ)
    return translating(words, hf.M2M100ForConditionalGeneration(config), "en", "fr")


def nllb(folder):
    vocabulary, merges = byte_fallback_pairs([])
    tokens = ["<s>", "<pad>", "</s>", "<unk>", *list(vocabulary)[256:]]
    codes = ["deu_Latn", "eng_Latn", "fra_Latn"]
    vocabulary = {x: n for n, x in enumerate(tokens)}
    words = saved(folder, hf.NllbTokenizer(vocabulary, merges, extra_special_tokens=codes))
    model = hf.M2M100ForConditionalGeneration(hf.M2M100Config(vocab_size=len(words), **SEQ2SEQ))
    return translating(words, model, "deu_Latn", "fra_Latn")


def mbart50(folder):
    pieces(folder, "sentencepiece.bpe.model", "unigram")
    words = from_files(folder, tokenizer_class="MBart50Tokenizer")
    sizes = {"scale_embedding": True, "decoder_start_token_id": 2, **SEQ2SEQ}
    model = hf.MBartForConditionalGeneration(hf.MBartConfig(vocab_size=len(words), **sizes))
    return translating(words, model, "en_XX", "sl_SI")


def translating(words, model, source, target):
    words.src_lang, words.tgt_lang = source, target
    model.languages = {"source_language": source, "target_language": target}
    return words, model


def untied(model):
    model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    return model


def mt5(folder):
    pieces(folder, "spiece.model", "unigram", pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    words = from_files(folder, tokenizer_class="T5Tokenizer", extra_ids=3)
    return words, untied(
        hf.MT5ForConditionalGeneration(hf.MT5Config(vocab_size=len(words) + 2, **T5))
    )


def byt5(folder):
    words = from_files(folder, tokenizer_class="ByT5Tokenizer", extra_ids=125)
    config = hf.T5Config(vocab_size=384, **T5, num_decoder_layers=1)
    return words, untied(hf.T5ForConditionalGeneration(config))


def completion_answers(words, model):
    """Score each target as the end of one text, which begins with its source."""
    log_probs = []
    for source, target in zip(SOURCES, TARGETS, strict=True):
        prompt = words(source.strip()).input_ids
        ids = [*words(f"{source.strip()} {target}").input_ids, words.eos_token_id]
        logits = model(torch.tensor([ids[:-1]])).logits[:, len(prompt) - 1 :]
        log_probs.append(total_log_prob(logits, torch.tensor(ids[len(prompt) :])))
    return log_probs


def chat_answers(words, model):
    prompt = words.apply_chat_template(CONVERSATION[:3], add_generation_prompt=True)["input_ids"]
    ids = words.apply_chat_template(CONVERSATION)["input_ids"]
    ends = model.generation_config.eos_token_id
    last = max(n for n, x in enumerate(ids) if x in (ends if isinstance(ends, list) else [ends]))
    logits = model(torch.tensor([ids[:last]])).logits[:, len(prompt) - 1 :]
    written = model.generate(torch.tensor([prompt]), max_new_tokens=NEW_TOKENS)[0, len(prompt) :]
    return {
        "ids": prompt,
        "log_prob": total_log_prob(logits, torch.tensor(ids[len(prompt) : last + 1])),
        "greedy": words.decode(written, skip_special_tokens=True),
    }


@torch.no_grad()
def main():
    shutil.rmtree(FOLDER, ignore_errors=True)
    answers = {"version": hf.__version__}
    for make in (qwen2, qwen3, llama3, tinyllama, gemma3, m2m100, nllb, mbart50, mt5, byt5):
        torch.manual_seed(0)
        folder = FOLDER / make.__name__
        folder.mkdir(parents=True)
        words, model = make(folder)
        randomized(model)
        languages = getattr(model, "languages", {})
        if languages:
            model.generation_config.forced_bos_token_id = words(text_target="").input_ids[0]
        its = answers[folder.name] = {"settings": languages, **generator_answers(words, model)}
        if not model.config.is_encoder_decoder:
            its |= {
                "log_probs": completion_answers(words, model),
                "chat": chat_answers(words, model),
            }
        model.bfloat16().generation_config.forced_bos_token_id = None
        model.save_pretrained(folder)  # The weights lose nothing: see `randomized`.
        if (compact := folder / "tokenizer.json").exists():
            compact.write_text(json.dumps(json.loads(compact.read_text()), separators=(",", ":")))
    (FOLDER / "answers.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    main()
