"""Encode figures and tables for embedding in the page."""

import gzip
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import quote

from bvkit.report.images import Image

_MAX_TABLE_BYTES = 750_000
"""The total size of the embedded CSV files, compressed. The remaining tables are linked."""
_MAX_UNCOMPRESSED_IMAGE_BYTES = 1_200_000
"""The total size of the SVG files that are embedded as data URLs, which display without JavaScript."""
_PIXELS_PER_INCH = 112


@dataclass(frozen=True)
class EmbeddedImage:
    """An SVG figure for an `img` element, in which it has isolated IDs and no scripts."""

    source: str
    """A data URL or, if `is_compressed`, base64 gzip that the page's script decompresses."""
    is_compressed: bool
    width: int
    height: int


def compress_to_base64(content: bytes) -> str:
    """Return `content` as base64 gzip."""
    return b64encode(gzip.compress(content, compresslevel=6, mtime=0)).decode()


def embed_images(images: Mapping[str, Image]) -> dict[str, EmbeddedImage]:
    """Encode the smallest images as data URLs, up to `_MAX_UNCOMPRESSED_IMAGE_BYTES`; compress the rest."""
    embedded_images, total_bytes = {}, 0
    for name, image in sorted(images.items(), key=lambda item: len(item[1].svg)):
        total_bytes += len(image.svg)
        is_compressed = total_bytes > _MAX_UNCOMPRESSED_IMAGE_BYTES
        source = (
            compress_to_base64(image.svg)
            if is_compressed
            else "data:image/svg+xml," + quote(image.svg, safe=" /=:;,()+")
        )
        width, height = (round(inches * _PIXELS_PER_INCH) for inches in image.size_inches)
        embedded_images[name] = EmbeddedImage(source, is_compressed, width, height)
    return embedded_images


def embed_tables(csv_texts: Mapping[str, str]) -> dict[str, str]:
    """Encode tables as base64 gzip, smallest first, up to `_MAX_TABLE_BYTES` in total."""
    embedded_tables, remaining_bytes = {}, _MAX_TABLE_BYTES
    for name in sorted(csv_texts, key=lambda name: len(csv_texts[name])):
        if len(csv_texts[name]) > 20 * remaining_bytes:
            break
        content = compress_to_base64(csv_texts[name].encode())
        if (byte_count := len(content) * 3 // 4) <= remaining_bytes:
            embedded_tables[name] = content
            remaining_bytes -= byte_count
    return embedded_tables
