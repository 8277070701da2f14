"""Deserialize R objects with rdata's parser. No R code is run."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from rdata.parser import DEFAULT_ALTREP_MAP, RObject, RObjectType, parse_data
from rdata.parser._parser import BYTECODE_SPECIAL_SET, parse_r_object_info
from rdata.parser._xdr import ParserXDR

_LATIN1_FLAG = 1 << 2
_HAS_ATTRIBUTES_FLAG = 1 << 9
_HAS_TAG_FLAG = 1 << 10
_LIST, _WEAK_REFERENCE, _RAW, _BASE_NAMESPACE, _PACKAGE, _UNBOUND_VALUE = 2, 23, 24, 250, 248, 252
_BYTECODE_TYPES = {member.value for member in BYTECODE_SPECIAL_SET}


class _WorkspaceParser(ParserXDR):
    """rdata's XDR parser, extended to skip what a workspace has besides tables: sequences and functions."""

    def parse_int(self) -> int:
        data = self.file.read(4)
        if len(data) < 4:
            raise EOFError("unexpected end of file")
        return int.from_bytes(data, "big", signed=True)

    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: Any = None
    ) -> RObject:
        reference_list = [] if reference_list is None else reference_list
        if info_int in _BYTECODE_TYPES:
            return super().parse_R_object(reference_list, bytecode_rep_list, info_int)
        # Any other constant of compiled code is an ordinary object, with flags of its own.
        flags = self.parse_int()
        if flags & 0xFF == _LIST:
            return self._parse_pairlist(flags, reference_list)
        if flags & 0xFF in (_WEAK_REFERENCE, _RAW, _BASE_NAMESPACE, _PACKAGE, _UNBOUND_VALUE):
            return self._skip_object(flags, reference_list)
        self.file.seek(-4, 1)
        return super().parse_R_object(reference_list)

    def _parse_pairlist(self, flags: int, reference_list: list[RObject]) -> RObject:
        """Parse iteratively: a workspace is one pairlist, which can exceed the recursion limit."""
        nodes = []
        while flags & 0xFF == _LIST:
            attributes = self.parse_R_object(reference_list) if flags & _HAS_ATTRIBUTES_FLAG else None
            tag = self.parse_R_object(reference_list) if flags & _HAS_TAG_FLAG else None
            nodes.append((flags, attributes, tag, self.parse_R_object(reference_list)))
            flags = self.parse_int()
        self.file.seek(-4, 1)
        tail = self.parse_R_object(reference_list)
        for flags, attributes, tag, head in reversed(nodes):
            tail = RObject(parse_r_object_info(flags), (head, tail), attributes, tag)
        return tail

    def _skip_object(self, flags: int, reference_list: list[RObject]) -> RObject:
        """Consume an object of a type that rdata lacks, and return NULL."""
        r_type, null = flags & 0xFF, RObject(parse_r_object_info(RObjectType.NILVALUE.value), None, None)
        if r_type == _RAW:
            self.parse_string(self.parse_int())
        elif r_type == _PACKAGE:
            self.parse_int()
            self._parse_vector_value(reference_list)
        if r_type in (_PACKAGE, _WEAK_REFERENCE):
            reference_list.append(null)
        if flags & _HAS_ATTRIBUTES_FLAG:
            self.parse_R_object(reference_list)
        return null


@dataclass(frozen=True)
class RValue:
    """An R object, converted on demand."""

    node: RObject

    @property
    def attributes(self) -> dict[str, RValue]:
        """The attributes, or an S4 object's slots."""
        return _convert_pairlist(self.node.attributes)

    @property
    def classes(self) -> list[str]:
        """The class attribute."""
        return self.get_attribute("class").tolist()

    def get_attribute(self, name: str) -> np.ndarray:
        """Return the vector attribute `name`, or an empty array if it is absent."""
        attribute = self.attributes.get(name)
        return np.array([], dtype=object) if attribute is None else attribute.to_array()

    def get_elements(self) -> list[RValue]:
        """Return the elements of a list; other types have none."""
        return (
            [_resolve_reference(item) for item in self.node.value]
            if self.node.info.type == RObjectType.VEC
            else []
        )

    def get_named_elements(self) -> dict[str, RValue]:
        """Return the elements of a list or of an S4Vectors list, by name or else by number."""
        source = self.attributes.get("listData", self)
        names = source.get_attribute("names").tolist()
        elements = source.get_elements()
        return {
            (names[index] if names else "") or str(index + 1): item for index, item in enumerate(elements)
        }

    def to_array(self) -> np.ndarray:
        """Convert strings, logicals and factors to text, and numbers to floats with NaN for NA."""
        r_type, value = self.node.info.type, self.node.value
        if r_type == RObjectType.STR:
            return np.array([_decode_string(item) for item in value], dtype=object)
        if r_type not in (RObjectType.INT, RObjectType.REAL, RObjectType.LGL):
            return np.array([], dtype=object)
        numbers = np.ma.filled(value.astype(float, copy=False), np.nan)
        if r_type == RObjectType.LGL:
            return np.where(np.isnan(numbers), "", np.where(numbers == 1, "TRUE", "FALSE")).astype(object)
        if "factor" in self.classes:
            levels = np.array(["", *self.get_attribute("levels")], dtype=object)
            return levels[np.nan_to_num(numbers).astype(int)]
        return numbers


def read_r_objects(data: bytes) -> dict[str, RValue]:
    """Parse the named objects of a decompressed .rda or .RData file, or the one object of an .rds file."""
    is_workspace = data.startswith(b"RD")
    start = 5 * is_workspace
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if data.startswith(b"X\n", start):
            parser = _WorkspaceParser(data, expand_altrep=True, altrep_constructor_dict=DEFAULT_ALTREP_MAP)
            parser.file.seek(start + 2)
            root = parser.parse_all().object
        else:
            root = parse_data(data).object
    return _convert_pairlist(root) if is_workspace else {"object": _resolve_reference(root)}


def _resolve_reference(node: RObject) -> RValue:
    return RValue(node.referenced_object or node)


def _convert_pairlist(node: RObject | None) -> dict[str, RValue]:
    pairs = {}
    while node is not None and node.info.type == RObjectType.LIST:
        if node.tag is not None:
            pairs[_decode_string(_resolve_reference(node.tag).node.value)] = _resolve_reference(node.value[0])
        node = node.value[1]
    return pairs


def _decode_string(node: RObject) -> str:
    return (node.value or b"").decode(
        "latin-1" if node.info.gp & _LATIN1_FLAG else "utf-8", "backslashreplace"
    )
