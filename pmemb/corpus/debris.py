"""Noticing text that is not prose, whose markup the default tokenizer would take for words."""

from typing import NamedTuple

import regex

from pmemb.errors import warn

NOTABLE_SHARE = 0.003  # of the words
_EXCERPT, _MOST_EXCERPTS = 1_000, 200


class Debris(NamedTuple):
    name: str
    pattern: str
    n_words: int  # roughly how many false words come with a match
    remedy: str


_KINDS = [
    Debris(
        "Project Gutenberg's licence",
        r"Project Gutenberg(?:-tm|™| Literary Archive| License| e-?[Bb]ook)|PROJECT GUTENBERG",
        30,
        "Keep only the text between its *** START and *** END lines.",
    ),
    Debris(
        "the headings of a Nexis or Factiva export",
        r"^[^\S\n]*(?:(?:End of Document|Ende des Dokuments|Fin du document"
        r"|\d+ of \d+ DOCUMENTS?|Do[ck]ument \d+ (?:von|de|of) \d+"
        r"|Do[ck]umento? (?=\w*\d{6})\w{15,})[^\S\n]*$|Load-Date:|LOAD-DATE:)",
        30,
        "pmemb does not divide such a file into its articles. Make a table of it first, with a row "
        "for each article, as the R packages LexisNexisTools and tm.plugin.factiva do.",
    ),
    Debris(
        "time stamps, as in subtitles or chat logs",
        r"\d:\d\d[.,]\d+ ?(?:-->|,) ?\d+:|^\[?(?:[\d./-]{6,10},? \d|\d:\d|\d)\d?:\d\d\b",
        3,
        "Keep only what is said.",
    ),
    Debris(
        "lists of tokens written out as text",
        r"""^(?:\[|c\()u?(['"])[^\n]{1,40}?\1(?:,? u?['"]|\]$)|(?:['"][^'"\s]{1,40}['"], ){6}""",
        3,
        "Join their words with spaces. In Python, pass tokenizer=ast.literal_eval.",
    ),
    Debris("JSON", r'[{,]\s*"\w+": ?["\d\[{]', 1, 'Read it with format="jsonl", or parse it.'),
    Debris(
        "columns between tabs, as in a table or CoNLL",
        r"^[^\t\n]*\S\t[^\t\n]+\t\S|^\S+\t[A-Z_$-]+$",
        2,
        "Name a table's text column with text=; give annotated text as lists of tokens.",
    ),
    Debris(
        "an id before each text, or a number before each paragraph",
        r"^(?=[^\s|]*\d)(?:[\w.:#-]{3,}|\w+) ?[\t|] ?\S+(?: |$)",
        2,
        "Remove paragraphs' numbers first. For ids, head the columns and name the text's with "
        "text=, or keep ParlaMint's -meta.tsv beside the file.",
    ),
    Debris(
        "part-of-speech tags",
        r"\w/(?:NN[SP]?|VB[DGNZ]?|DT|JJ|NOUN|VERB|nns?|vb[dgnz]?)\b|\((?:NP|VP) \(| [BI]-[A-Z]+$",
        3,
        "Remove them. In Python, keep them with tokenizer=str.split.",
    ),
    Debris(
        "markup",
        r'</[A-Za-z][\w:]*>|<br ?/?>|<[A-Za-z][\w:]* [\w:-]+="|\\[a-z]{3,20}\{|\{\{\w+ ?\|',
        2,
        'Extract the text first; for whole files, pass format="html" or format="tei".',
    ),
    Debris(
        "HTML entities",
        r"&(?:[a-z]{2,6}|#\d+|#x\w+);",
        1,
        "Convert them. In Python, use html.unescape.",
    ),
    Debris(
        "escaped characters",
        r"\\(?:n|u[0-9a-fA-F]{4}|x[0-9a-f]{2})|_x000D_|<U\+[0-9A-F]{4,8}>|\x1b\[",
        1,
        "Export the text again without escapes, or replace them.",
    ),
    Debris(
        "UTF-8 that was read in another encoding",
        r"â€|Ã[\x80-\xbf]|(?:[ÐÑ][^\0-\x7f]){2}",
        1,
        "Read the original as UTF-8. In Python, the ftfy package repairs it.",
    ),
    Debris(
        "words broken at the ends of lines",
        r"\p{Ll}{2}[-\u00ad¬]"
        r"(?: ?\n\s*| (?!(?:and|or|to|und|oder|bis|en|of|och|og|ja)\b))\p{Ll}{2}",
        1,
        r'Join them first. In Python, use re.sub(r"(?<=\w)-\s+(?=[a-z])", "", text).',
    ),
]


class Sample:
    """Evenly spaced excerpts of a stream of text, whose length is not known in advance."""

    def __init__(self) -> None:
        self.excerpts: list[str] = []
        self._step = _EXCERPT  # from the start of one excerpt to the start of the next
        self._seen = 0

    def add(self, text: str) -> None:
        while (start := len(self.excerpts) * self._step - self._seen) < len(text):
            self.excerpts.append(text[start : start + _EXCERPT])
            if len(self.excerpts) == _MOST_EXCERPTS:
                self.excerpts, self._step = self.excerpts[::2], 2 * self._step
        self._seen += len(text)


def warn_of_debris(sample: Sample) -> None:
    """Name each kind of debris that there is enough of to matter."""
    text = "".join(sample.excerpts)
    n_words = len(text.split())
    for kind in _KINDS:
        matches = list(regex.finditer(kind.pattern, text, regex.MULTILINE))
        if len(matches) > 1 and len(matches) * kind.n_words >= NOTABLE_SHARE * n_words:
            example = f"{text[max(matches[0].start() - 10, 0) : matches[0].end() + 15]!r:.80}"
            warn(
                f"The text holds {kind.name}, such as {example}, and pieces that are no "
                f"words were read as words. {kind.remedy}",
                quoted=example,
            )
