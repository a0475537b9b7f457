"""The text of Word, PDF, HTML and TEI files."""

import logging
from collections.abc import Iterable
from html.entities import html5
from typing import Any

import regex
from more_itertools import peekable

from pmemb.corpus.formats import streams
from pmemb.corpus.formats.streams import OpenFile, parsed_as
from pmemb.errors import InputError, NoTextError, import_extra, warn, wording

# Word: what parts two words, and what holds no text of the body. Fallback is a text box's copy.
_WORD_BREAKS = dict.fromkeys(["p", "br", "cr", "inline", "object", "sym"], "\n")
_WORD_BREAKS |= {"tab": "\t", "ptab": "\t", "noBreakHyphen": "-"}
_WORD_SKIPPED = {"del", "moveFrom", "Fallback", "pPr"}

# Markup: the elements that may stand inside a word. Every other one parts two words.
_HTML_INLINE = (
    *("a", "abbr", "b", "big", "cite", "code", "em", "font", "i", "ins", "mark", "nobr", "s"),
    *("small", "span", "strong", "sub", "tt", "u", "wbr"),
)
_TEI_INLINE = (
    *("abbr", "add", "am", "anchor", "c", "choice", "corr", "damage", "emph", "ex", "expan"),
    *("foreign", "g", "hi", "m", "name", "orgName", "orig", "persName", "placeName", "ref", "reg"),
    *("rs", "sic", "subst", "supplied", "term", "title", "unclear"),
)
_HTML_SKIPPED = "script", "style", "noscript", "template", "title", "del", "rt"
_TEI_SKIPPED = "teiHeader", "note", "fw", "del", "desc", "figDesc", "rdg"
_STATED_ENCODING = regex.compile(rb"""(?i)<(?:meta|\?xml)[^>]*(?:charset|encoding)=["']?([\w-]+)""")
_ENTITY = regex.compile(r"&(?!(?:amp|lt|gt|quot|apos);)(\w+;)")
_BREAK_IN_WORD = regex.compile(r"""[-\u00ad¬]?\s*(<[clp]b [^>]*break=["']no["'][^>]*/>\s*)+""")

_BROKEN_WORD = regex.compile(r"(?<=\p{L}{2})[-\u00ad] ?\n(?=\p{Ll}{2})")
_PICTURE_OPERATORS = {b"Do", b"INLINE IMAGE"}
_LONGEST_STAMP = 200  # characters, of a page number or a library's line over a scan
_SILENT = logging.NullHandler()


def word_texts(file: OpenFile) -> list[str]:
    """The body of a .docx, as with its tracked changes accepted."""
    docx, etree = import_extra("docx", "formats"), import_extra("lxml.etree", "formats")
    with parsed_as("Word document", file.name):
        archive = file.seekable()
        streams.require_modest_zip(archive, file.name)
        walk = etree.iterwalk(docx.Document(archive).element.body, events=("start", "end"))
    parts = []
    for event, element in walk:
        tag = element.tag.rpartition("}")[2]
        if tag in _WORD_BREAKS and (event == "start" or tag == "p"):
            parts.append(_WORD_BREAKS[tag])
        elif event == "start" and tag == "t":
            parts.append(element.text or "")
        elif event == "start" and tag in _WORD_SKIPPED:
            walk.skip_subtree()
    return [_lines(["".join(parts)])]


def pdf_texts(file: OpenFile) -> list[str]:
    """The text that a PDF holds as text, and not as a picture. Hyphenation is undone."""
    pypdf = import_extra("pypdf", "formats")
    logging.getLogger("pypdf").addHandler(_SILENT)  # it remarks on flaws that it then mends
    stream, name = file.seekable(), file.name
    packed, unpacked, pages, pictures = stream.seek(0, 2), 0, [], []
    with parsed_as("PDF", name):
        reader = pypdf.PdfReader(stream)
        if reader.is_encrypted and not reader.decrypt(""):
            raise InputError(f"{name} opens only with a password. Save a copy without one.")
        for number, page in enumerate(reader.pages, 1):
            drawn = page.get_contents()
            unpacked += 0 if drawn is None else len(drawn.get_data())
            streams.require_modest(unpacked, packed, name)
            pages.append(page.extract_text())
            if drawn is not None and _is_picture(page, pages[-1].strip()):
                pictures.append(number)
    remedy = "If it is a scan, recognise its text first, with an OCR program such as ocrmypdf."
    if not any(map(str.strip, pages)):
        raise NoTextError(f"{name} holds no text. {remedy}")
    if pictures:
        warn(
            f"{name} has a picture in place of text on {len(pictures):,} of its {len(pages):,} "
            f"pages, first on page {pictures[0]:,}, and a picture's words are not read. {remedy}"
        )
    return [_BROKEN_WORD.sub("", "\n".join(pages))]


def html_texts(file: OpenFile) -> list[str]:
    """The text that a page shows."""
    etree = import_extra("lxml.etree", "formats")
    # Browsers show what follows these tags, and the parser would drop it.
    content = regex.sub(r"(?i)</(body|html)\s*>", "", _markup(file))
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True)
    with parsed_as("HTML page", file.name):
        root = etree.fromstring(b"<html>" + content.encode(), parser)
        if fatal := parser.error_log.filter_from_fatals():  # the parser stopped there, in silence
            raise ValueError(fatal[0].message)
    etree.strip_elements(root, *_HTML_SKIPPED, with_tail=False)
    etree.strip_tags(root, *_HTML_INLINE)
    return [_lines(root.itertext())]


def tei_texts(file: OpenFile) -> list[str]:
    """The text of each <body>, as its editor reads it."""
    etree = import_extra("lxml.etree", "formats")
    content = _BREAK_IN_WORD.sub("", _markup(file).lstrip())
    # Older files take such names as &mdash; from a DTD, which is not fetched.
    content = _ENTITY.sub(lambda entity: html5.get(entity[1], entity[0]), content)
    parser = etree.XMLParser(
        encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True
    )
    with parsed_as("XML file", file.name):
        root = etree.fromstring(content.encode(), parser)
    for element in root.iter("{*}*"):
        element.tag = etree.QName(element).localname
    for replaced in root.xpath("//choice[corr|reg|expan]/*[self::sic|self::orig|self::abbr]"):
        replaced.clear(keep_tail=True)
    etree.strip_elements(root, *_TEI_SKIPPED, with_tail=False)
    etree.strip_tags(root, *_TEI_INLINE)
    bodies = root.xpath("//body[not(ancestor::body)]") or root.xpath("//text[not(.//text)]")
    if not bodies:
        raise NoTextError(
            f"{file.name} has no <body> or <text>, in which TEI keeps a text. Save it as text or "
            f"as a table.{wording(' pandas.read_xml reads a table.')}"
        )
    return [_lines(body.itertext()) for body in bodies]


def _is_picture(page: Any, text: str) -> bool:
    """Whether a page draws something and has no text, or is mostly an image under a stamp."""
    if not text:  # letters that were turned into outlines are curves
        operators = {operator for _, operator in page.get_contents().operations}
        return bool(operators & {*_PICTURE_OPERATORS, b"c"})
    if len(text) > _LONGEST_STAMP:
        return False
    areas = []

    def measure(operator: bytes, _: Any, matrix: list[float], *__: Any) -> None:
        if operator in _PICTURE_OPERATORS:  # an image is the unit square, under this matrix
            areas.append(abs(matrix[0] * matrix[3] - matrix[1] * matrix[2]))

    page.extract_text(visitor_operand_before=measure)
    return sum(areas) > page.mediabox.width * page.mediabox.height / 2


def _markup(file: OpenFile) -> str:
    """A file's content: as UTF-8 if it is that, else in the user's encoding, else in its own."""
    content, encoding = b"".join(file.blocks), file.encoding
    stated = _STATED_ENCODING.search(content)
    if streams.is_utf8(content) and b"\0" not in content:
        encoding = None
    elif encoding is None and stated:
        # As in a browser: pages that state Latin-1 hold Windows' quotation marks.
        encoding = regex.sub(r"(?i)^iso-8859-1$", "cp1252", stated[1].decode())
    with parsed_as("text file", file.name):
        return "".join(streams.decoded(peekable([content]), file.name, encoding))


def _lines(texts: Iterable[str]) -> str:
    """The lines of these texts that are not blank."""
    lines = map(str.strip, "\n".join(texts).split("\n"))
    return "\n".join(filter(None, lines))
