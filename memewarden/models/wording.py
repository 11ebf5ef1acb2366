"""Make text that OCR read look the same however it was typeset, and cut it to fit an encoder."""

import re
import unicodedata

from tokenizers import Tokenizer

_LINKS_AND_WATERMARKS = re.compile(
    r"https?:\S+ | www\.\S+ | (?<!\w)@\w+ | \b[\w-]+\.(com|net|org|co|io)\b\S*"
    r"| \b\w?mg[fl]{2}ip(\ ?com)? | \bmade\ with\ mematic",
    re.VERBOSE,
)
_DISGUISED_LETTER = re.compile(r"(?<=[a-z])[@$]+(?=[a-z])")
_LETTERS = str.maketrans("@$", "as")
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")

# Words that hold a sentence together, and say nothing when boxed alone.
FUNCTION_WORDS = frozenset(
    _WORD.findall("""
    a an the this that these those some any each every all both either neither no none
    such other others another same own much many more most few less least enough one two
    i me my mine myself we us our ours ourselves you your yours yourself he him his himself
    she her hers herself it its itself they them their theirs themselves
    who whom whose which what whatever when where why how here there now then
    someone something anyone anything everyone everything nobody nothing
    am is are was were be been being do done have has had get go
    will would shall should can cannot could may might must
    about above across after against along among around as at before behind below between by
    down during for from in into of off on onto out over since through to toward towards
    under until up upon with within without
    and or nor but so yet if because although though while whether than
    not never always often ever again also already almost even only still too very well else
    """)
)


def normalise(text: str) -> str:
    """Drop what differs between a meme and the same words typed: case, punctuation, watermarks."""
    text = (
        unicodedata.normalize("NFKC", text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    )
    text = _LINKS_AND_WATERMARKS.sub(" ", text)
    text = _DISGUISED_LETTER.sub(lambda found: found[0].translate(_LETTERS), text)
    return " ".join(_WORD.findall(text))


def windows(text: str, tokenizer: Tokenizer, size: int) -> list[str]:
    """Cut a text into passages of `size` tokens that overlap by a third and reach its end."""
    spans = tokenizer.encode(text, add_special_tokens=False).offsets
    if len(spans) <= size:
        return [text]
    starts = [*range(0, len(spans) - size, size - size // 3), len(spans) - size]
    return [text[spans[start][0] : spans[start + size - 1][1]] for start in starts]
