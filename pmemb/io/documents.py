"""The text of Word and PDF files."""

import logging
from typing import IO

import regex

from pmemb.errors import InputError, import_extra, warn
from pmemb.io.streams import parsed_as, require_modest, require_modest_zip

# Paragraphs and their runs, in tables too; not text that was moved away, or a text box's copy.
_WORD_TEXT = "(.//w:p | .//w:r)[not(ancestor::w:moveFrom or ancestor::*[local-name()='Fallback'])]"
_BROKEN_WORD = regex.compile(r"(?<=\p{L}{2})[-\u00ad] ?\n(?=\p{Ll}{2})")
_SILENT = logging.NullHandler()


def word_text(file: IO[bytes], name: str) -> str:
    """The body of a .docx, as with its tracked changes accepted."""
    docx = import_extra("docx", "formats")
    with parsed_as("Word document", name):
        require_modest_zip(file, name)
        parts = docx.Document(file).element.body.xpath(_WORD_TEXT)
        return "".join("\n" if part.tag.endswith("}p") else part.text for part in parts)


def pdf_text(file: IO[bytes], name: str) -> str:
    """The text that a PDF holds as text, and not as a picture. Hyphenation is undone."""
    pypdf = import_extra("pypdf", "formats")
    logging.getLogger("pypdf").addHandler(_SILENT)  # it remarks on flaws that it then mends
    packed, unpacked, pages = file.seek(0, 2), 0, []
    with parsed_as("PDF", name):
        for page in pypdf.PdfReader(file).pages:
            unpacked += 0 if (drawn := page.get_contents()) is None else len(drawn.get_data())
            require_modest(unpacked, packed, name)
            pages.append(page.extract_text())
    n_blank = sum(not page.strip() for page in pages)
    remedy = "If it is a scan, recognise its text first, with an OCR program such as ocrmypdf."
    if n_blank == len(pages):
        raise InputError(f"{name} holds no text. {remedy}")
    if n_blank >= len(pages) / 2:
        warn(f"{name} has no text on {n_blank:,} of its {len(pages):,} pages. {remedy}")
    return _BROKEN_WORD.sub("", "\n".join(pages))
