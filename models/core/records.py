"""Record types for kernels: one declaration gives numpy the dtype and mypy the field types.

    class Sample(Record, align=True):
        time_s = field(np.float64)
        user_index = field(np.int32, stored_name="user")
        counts = field(np.int16, 8)

    samples: RecordArray[Sample] = Sample.make_array(100)
    samples[0].counts[3] += 1  # in a kernel

These classes are never instantiated: at run time the values are numpy's structured arrays, and
fields are attributes only in compiled code. Python code indexes by name, as in `samples["time_s"]`.
Numba cannot read `Sample.dtype`, so a kernel that allocates records needs it in a module constant.
"""

from typing import TYPE_CHECKING, Any, ClassVar, Self, cast, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray


class TypedArray[Element](np.ndarray[Any, np.dtype[Any]]):
    """The static type of a one-dimensional array whose `[index]` is an `Element`.

    An index of type `Any` matches every overload and so gives `Any`: annotate it as `int`.
    """

    if TYPE_CHECKING:

        @overload  # type: ignore[override]
        def __getitem__(self, key: int | np.integer[Any], /) -> Element: ...
        @overload
        def __getitem__(self, key: str, /) -> NDArray[Any]: ...
        @overload
        def __getitem__(self, key: slice | NDArray[Any], /) -> Self: ...
        def __getitem__(self, key: object, /) -> Any: ...


type RecordArray[Element: Record] = TypedArray[Element]


class Field[Value, Assignable = Value]:
    """A field declaration. Reading the field gives a `Value`, and it accepts an `Assignable`."""

    def __init__(self, dtype: DTypeLike, stored_name: str | None) -> None:
        self.dtype, self.stored_name = dtype, stored_name

    if TYPE_CHECKING:

        def __get__(self, record: object, owner: type) -> Value: ...
        def __set__(self, record: object, value: Assignable) -> None: ...


class Record:
    """The base of record types. Fields are laid out in the order of their declaration.

    `dtype` has the fields' Python names. `stored_dtype` has the same layout, with the names that
    snapshots and files use. `align=True` pads the fields as a C compiler would.
    """

    dtype: ClassVar[np.dtype[np.void]]
    stored_dtype: ClassVar[np.dtype[np.void]]

    def __init_subclass__(cls, *, align: bool = False) -> None:
        fields = [(name, value) for name, value in vars(cls).items() if isinstance(value, Field)]
        cls.dtype = np.dtype([(name, value.dtype) for name, value in fields], align=align)
        cls.stored_dtype = np.dtype(
            [(value.stored_name or name, value.dtype) for name, value in fields], align=align
        )

    @classmethod
    def make_array(cls, length: int) -> RecordArray[Self]:
        """Return `length` zeroed records."""
        # `np.zeros` would inspect every field of the dtype, on each call.
        return cls.view_array(np.zeros(length * cls.dtype.itemsize, np.uint8))

    @classmethod
    def view_array(cls, array: NDArray[Any]) -> RecordArray[Self]:
        """Return the memory of `array` as records with the Python field names.

        `array` must be contiguous, and the result is one-dimensional. This also restores the
        dtype's alignment flag. `np.load` drops it, and numba would compile each kernel again for
        the unaligned type.
        """
        # `array.view` is several times slower, because it compares the two dtypes in Python.
        return cast("RecordArray[Self]", np.frombuffer(array, cls.dtype))

    @classmethod
    def view_stored(cls, array: NDArray[Any]) -> NDArray[np.void]:
        """Return the memory of `array` as records with the stored field names."""
        return np.frombuffer(array, cls.stored_dtype)


@overload
def field(
    element_type: type[np.bool_], *, stored_name: str | None = None
) -> Field[bool, float | np.bool_]: ...
@overload
def field(
    element_type: type[np.integer[Any]], *, stored_name: str | None = None
) -> Field[int, int | np.integer[Any]]: ...
@overload
def field(
    element_type: type[np.floating[Any]], *, stored_name: str | None = None
) -> Field[float, float | np.floating[Any]]: ...
@overload
def field[Nested: Record](element_type: type[Nested]) -> Field[Nested]: ...
@overload
def field[Nested: Record](element_type: type[Nested], shape: int) -> Field[TypedArray[Nested]]: ...
@overload
def field(
    element_type: type[np.integer[Any]], shape: int, *, stored_name: str | None = None
) -> Field[TypedArray[int]]: ...
@overload
def field(
    element_type: type[np.floating[Any]], shape: int, *, stored_name: str | None = None
) -> Field[TypedArray[float]]: ...
@overload
def field[Scalar: np.generic](
    element_type: type[Scalar], shape: int | tuple[int, ...], *, stored_name: str | None = None
) -> Field[NDArray[Scalar]]: ...
def field(
    element_type: type[np.generic | Record],
    shape: int | tuple[int, ...] = (),
    *,
    stored_name: str | None = None,
) -> Field[Any, Any]:
    """Declare a field that holds one `element_type`, or an array of them with the given `shape`.

    `stored_name` is the field's name in `stored_dtype`, and defaults to its Python name. The
    fields of a nested record have their Python names in both dtypes.
    """
    dtype = element_type.dtype if issubclass(element_type, Record) else np.dtype(element_type)
    return Field((dtype, shape), stored_name)
