"""Fine-tune a pretrained model with LoRA, and hand it back to Transformers.

With no arguments, flan-t5-small (a download of 300 MB) learns to write dates in ISO form.
"""

import argparse

import tfseqgen as tsg


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="hf://google/flan-t5-small")
    parser.add_argument("--source", help="your own inputs, one a line")
    parser.add_argument("--target", help="their outputs")
    parser.add_argument("--minutes", type=float, default=2)
    arguments = parser.parse_args()
    if (arguments.source is None) != (arguments.target is None):
        parser.error("give both --source and --target, or neither")
    if arguments.source is None:
        pairs = tsg.datasets.dates(2000)
    else:
        pairs = tsg.text.read_parallel(arguments.source, arguments.target)
    (sources, targets), (test_sources, test_targets) = tsg.text.hold_out(*pairs)

    model = tsg.models.from_pretrained(arguments.model, lora_rank=8)

    def report(moment):
        outputs = model.generate(test_sources, max_length=min(64, model.max_length))
        exact = sum(output == target for output, target in zip(outputs, test_targets, strict=True))
        print(f"{moment}: {exact} of {len(outputs)} held-out lines are exactly right.")
        for source, output in zip(test_sources[:2], outputs, strict=False):
            print(f"    {source} -> {output}")

    report("Before")
    model.compile()
    model.fit(sources, targets, minutes=arguments.minutes)
    report("After")

    model.save_adapters("outputs/adapters")
    model.export("exports/finetuned", format="transformers")
    print("Wrote outputs/adapters, for PEFT, and exports/finetuned, for Transformers.")


if __name__ == "__main__":
    main()
