"""Train a small student on a teacher's labels, and compare the two. It needs the extra `teacher`.

With no arguments, the teacher is the English to French model that comes with the package.
"""

import argparse

import tfseqgen as tsg

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--teacher", default="builtin://translator", help="a model, or a server's URL")
parser.add_argument("--prompt", help="for the teacher, with {text} for the input")
parser.add_argument("--source", help="inputs, one a line (default: generated English)")
parser.add_argument("--minutes", type=float, default=2, help="for labelling and training together")
parser.add_argument("--out", default="outputs/student.keras")
parser.add_argument("--real", action="store_true", help="fetch and use Multi30k's English")
arguments = parser.parse_args()

if arguments.source:
    sources = tsg.text.read_lines(arguments.source)
else:
    sources, _ = tsg.datasets.multi30k() if arguments.real else tsg.datasets.phrases()

result = tsg.recipes.distill(
    arguments.teacher,
    sources,
    prompt=arguments.prompt,
    start_from="new",
    minutes=arguments.minutes,
    out=arguments.out,
)
print(result)
print(*map("{} -> {}".format, sources[:3], result.model.generate(sources[:3])), sep="\n")
