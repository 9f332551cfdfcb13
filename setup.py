import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
SOURCE = (HERE / "tfseqgen" / "__init__.py").read_text(encoding="utf-8")

setup(
    name="tfseqgen",
    version=re.findall(r'__version__ = "(.+)"', SOURCE)[0],
    description="Train text generators on your own data, and find out whether they are any good.",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.11",
    packages=[*find_packages(include=["tfseqgen", "tfseqgen.*"]), "tfseqgen.saved_models"],
    package_dir={"tfseqgen": "tfseqgen", "tfseqgen.saved_models": "saved_models"},
    package_data={
        "": ["*.pyi", "*.html"],
        "tfseqgen": ["py.typed", "datasets/sources.json", "ratings/web/static/*"],
        "tfseqgen.saved_models": ["translator.keras", "translator.md"],
    },
    install_requires=[
        "cyclopts>=5.10,<6",
        "defusedxml>=0.7",
        "filelock>=4.7",
        "huggingface-hub>=1",
        "jinja2>=3.1.6",
        "jsonschema>=4.21",
        "keras>=3.16,<3.17",  # The tested range: see tfseqgen/engine/keras_hooks.py.
        "lazy-loader>=0.4",
        "llguidance>=1.9,<2",
        "matplotlib>=3.8",
        "ml-dtypes",
        "nltk>=3.8",  # For its Porter stemmer, which is the one in rouge-score.
        "numpy>=2",
        "openpyxl>=3.1",
        "outlines-core>=0.2.14,<0.3",
        "pillow>=11.3",
        "pyarrow>=15",
        "regex",
        "rfc3339-validator",  # With it, jsonschema checks the formats date-time and time.
        "sacrebleu>=2.4,<3",
        "safetensors>=0.6",
        "scipy>=1.13",
        "sentencepiece>=0.2",
        "setuptools",  # tensorflow-probability imports distutils, which Python 3.12 dropped.
        "tabulate",
        "tensorflow>=2.22,<2.23",
        "tensorflow-probability[tf]>=0.25",
        "tokenizers>=0.22,<1",  # As Transformers has it, so that the two install together.
        "tqdm>=4.66",
    ],
    extras_require={
        "ctranslate2": ["ctranslate2>=4.9.5,<5"],
        "docs": ["mkdocs>=1.6,<2", "mkdocs-material", "mkdocs-same-dir"],
        "gguf": ["gguf>=0.19"],
        "gpu": ["tensorflow[and-cuda]"],
        "teacher": ["ctranslate2>=4.9.5,<5", "openai>=2"],
        "tensorboard": ["tensorboard"],
        "web": ["flask>=3", "waitress>=3"],
        "test": [
            "ctranslate2>=4.9.5,<5",
            "flask>=3",
            "gguf>=0.19",
            "hypothesis",
            "openai>=2",
            "pandas",
            "playwright",
            "pydantic>=2",
            "pytest",
            "pytest-xdist",
            "waitress>=3",
        ],
        "lint": [
            "import-linter",
            "mypy",
            "ruff",
            "types-jsonschema",
            "types-tabulate",
            "types-waitress",
        ],
    },
    entry_points={"console_scripts": ["tfseqgen = tfseqgen.cli:main"]},
    classifiers=["Programming Language :: Python :: 3", "Typing :: Typed"],
)
