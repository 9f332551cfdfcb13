"""Each case runs in a new process, since this one has imported TensorFlow."""

import subprocess
import sys

SCORING = """
import sys
from pathlib import Path

from tfseqgen.results.report import write_report
from tfseqgen.scoring.texts import compare_texts
from tfseqgen.data.holding_out import hold_out
from tfseqgen.data.reading import read_lines, stream_lines
from tfseqgen.data.texts import as_sequence

folder = Path(sys.argv[1])
lines = read_lines(folder / "lines.txt")
assert stream_lines(folder / "lines.txt") == as_sequence(iter(lines)) == as_sequence(lines)
assert len(hold_out(lines, lines, count=1)[1][0]) == 1
result = compare_texts(lines, references=[lines, lines], sources=lines, real=lines)
assert result["chrf"].value == 100
write_report(result, folder / "report.html")
"""


def packages_imported_by(program, *arguments):
    command = [sys.executable, "-c", f"{program}\nimport sys; print(*sys.modules)", *arguments]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return {name.partition(".")[0] for name in process.stdout.split()}


def test_texts_are_read_scored_and_reported_without_tensorflow(tmp_path):
    (tmp_path / "lines.txt").write_text("a b c\nd e\nf g h\ni j\n")
    assert not packages_imported_by(SCORING, tmp_path) & {"tensorflow", "keras"}
    assert "chrF" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_image_options_need_nothing_heavy():
    packages = packages_imported_by("from tfseqgen.images.options import METRICS, SAMPLE_SIZE")
    assert not packages & {"tensorflow", "keras", "numpy", "PIL"}
