"""The types of `@module.query` and `@module.command`. Only a type checker reads this file."""

# The first overload that fits is meant to win, and mypy takes a ParamSpec to fit every other.
# mypy: disable-error-code="overload-overlap, overload-cannot-match"

from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from typing import Any, ClassVar, Generic, Never, ParamSpec, Protocol, TypeVar, Unpack, overload

import msgspec

from ._call.context import CallContext
from ._declaration.capability import Capability, In, Options, Out

P = ParamSpec("P")
R = TypeVar("R", covariant=True)
_Out = TypeVar("_Out", covariant=True)
_First = TypeVar("_First", contravariant=True)
_Second = TypeVar("_Second", contravariant=True)


class _Dataclass(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]


class _PydanticModel(Protocol):
    def model_dump_json(self) -> str: ...


class _TypedDict(Protocol):
    __required_keys__: ClassVar[frozenset[str]]


_In = TypeVar("_In", bound=msgspec.Struct | _Dataclass | _PydanticModel | _TypedDict)


class _Takes1(Protocol[P, R, _First, _Out]):
    """A function seen twice: by its own signature, and by the type that it takes first."""

    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...
    @overload
    def __call__(self, first: _First, /) -> _Out: ...


class _Takes2(Protocol[P, R, _First, _Second, _Out]):
    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...
    @overload
    def __call__(self, first: _First, second: _Second, /) -> _Out: ...


class Declared(Capability[In, Out], Generic[P, R, In, Out]):
    """A capability that, called as a function, has its handler's own signature."""

    __call__: Callable[P, R]


class Declare(Protocol):
    """The decorator, with one overload for each form of handler."""

    @overload
    def __call__(
        self, handler: Callable[P, Iterator[Out]], /
    ) -> Declared[P, Iterator[Out], Any, list[Out]]: ...
    @overload
    def __call__(
        self, handler: Callable[P, AsyncIterator[Out]], /
    ) -> Declared[P, AsyncIterator[Out], Any, list[Out]]: ...
    @overload
    def __call__(
        self, handler: _Takes2[P, R, _In, CallContext, Awaitable[Out]], /
    ) -> Declared[P, R, _In, Out]: ...
    @overload
    def __call__(
        self, handler: _Takes2[P, R, _In, CallContext, Out], /
    ) -> Declared[P, R, _In, Out]: ...
    @overload
    def __call__(
        self, handler: _Takes2[P, R, CallContext, _In, Awaitable[Out]], /
    ) -> Declared[P, R, _In, Out]: ...
    @overload
    def __call__(
        self, handler: _Takes2[P, R, CallContext, _In, Out], /
    ) -> Declared[P, R, _In, Out]: ...
    @overload
    def __call__(
        self, handler: _Takes2[P, R, Never, Never, Awaitable[Out]], /
    ) -> Declared[P, R, Any, Out]: ...
    @overload
    def __call__(
        self, handler: _Takes2[P, R, Never, Never, Out], /
    ) -> Declared[P, R, Any, Out]: ...
    @overload
    def __call__(
        self, handler: _Takes1[P, R, CallContext, Awaitable[Out]], /
    ) -> Declared[P, R, None, Out]: ...
    @overload
    def __call__(
        self, handler: _Takes1[P, R, CallContext, Out], /
    ) -> Declared[P, R, None, Out]: ...
    @overload
    def __call__(
        self, handler: _Takes1[P, R, _In, Awaitable[Out]], /
    ) -> Declared[P, R, _In, Out]: ...
    @overload
    def __call__(self, handler: _Takes1[P, R, _In, Out], /) -> Declared[P, R, _In, Out]: ...
    @overload
    def __call__(
        self, handler: Callable[P, Awaitable[Out]], /
    ) -> Declared[P, Coroutine[Any, Any, Out], Any, Out]: ...
    @overload
    def __call__(self, handler: Callable[P, Out], /) -> Declared[P, Out, Any, Out]: ...


class Decorator(Protocol):
    """`@module.query`, with options or bare. Overloads cannot be inherited and added to."""

    @overload
    def __call__(self, **options: Unpack[Options]) -> Declare: ...
    @overload
    def __call__(
        self, handler: Callable[P, Iterator[Out]], /
    ) -> Declared[P, Iterator[Out], Any, list[Out]]: ...
    @overload
    def __call__(
        self, handler: Callable[P, AsyncIterator[Out]], /
    ) -> Declared[P, AsyncIterator[Out], Any, list[Out]]: ...
    @overload
    def __call__(
        self, handler: _Takes2[P, R, _In, CallContext, Awaitable[Out]], /
    ) -> Declared[P, R, _In, Out]: ...
    @overload
    def __call__(
        self, handler: _Takes2[P, R, _In, CallContext, Out], /
    ) -> Declared[P, R, _In, Out]: ...
    @overload
    def __call__(
        self, handler: _Takes2[P, R, CallContext, _In, Awaitable[Out]], /
    ) -> Declared[P, R, _In, Out]: ...
    @overload
    def __call__(
        self, handler: _Takes2[P, R, CallContext, _In, Out], /
    ) -> Declared[P, R, _In, Out]: ...
    @overload
    def __call__(
        self, handler: _Takes2[P, R, Never, Never, Awaitable[Out]], /
    ) -> Declared[P, R, Any, Out]: ...
    @overload
    def __call__(
        self, handler: _Takes2[P, R, Never, Never, Out], /
    ) -> Declared[P, R, Any, Out]: ...
    @overload
    def __call__(
        self, handler: _Takes1[P, R, CallContext, Awaitable[Out]], /
    ) -> Declared[P, R, None, Out]: ...
    @overload
    def __call__(
        self, handler: _Takes1[P, R, CallContext, Out], /
    ) -> Declared[P, R, None, Out]: ...
    @overload
    def __call__(
        self, handler: _Takes1[P, R, _In, Awaitable[Out]], /
    ) -> Declared[P, R, _In, Out]: ...
    @overload
    def __call__(self, handler: _Takes1[P, R, _In, Out], /) -> Declared[P, R, _In, Out]: ...
    @overload
    def __call__(
        self, handler: Callable[P, Awaitable[Out]], /
    ) -> Declared[P, Coroutine[Any, Any, Out], Any, Out]: ...
    @overload
    def __call__(self, handler: Callable[P, Out], /) -> Declared[P, Out, Any, Out]: ...
