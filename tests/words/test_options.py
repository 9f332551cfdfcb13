import subprocess
import sys

_IMPORT = """
import sys
import tfseqgen.alignment.options, tfseqgen.words.options
print(sorted({"keras", "numpy", "tensorflow"} & set(sys.modules)))
"""


def test_the_options_load_nothing_heavy():
    assert subprocess.check_output([sys.executable, "-c", _IMPORT], text=True).strip() == "[]"
