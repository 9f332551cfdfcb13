from .character_tokenizer import CharacterTokenizer as CharacterTokenizer
from .json_tokenizer import JsonTokenizer as JsonTokenizer
from .pass_through_tokenizer import PassThroughTokenizer as PassThroughTokenizer
from .subword_tokenizer import SubwordTokenizer as SubwordTokenizer
from .tokenizer import Tokenizer as Tokenizer
from .word_tokenizer import WordTokenizer as WordTokenizer
