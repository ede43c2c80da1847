"""Options that may be objects, such as functions, which a file of plain data cannot keep."""

from collections.abc import Callable
from typing import Any


class _Given(dict[str, Any]):
    """A file takes it as a dict, which holds only the object's stand-in. Until there is one, saving is refused."""

    value: Any


class Storable:
    """An option whose objects are saved as the plain data that `fit` leaves in their place.

    In a loaded model the option is `revive` of that data.
    """

    def __init__(self, default: Any, is_object: Callable[[Any], bool], revive: Callable[[Any], Any]) -> None:
        self._default, self._is_object, self._revive = default, is_object, revive

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: Any, owner: type) -> Any:
        value = self._default if model is None else vars(model)[self._name]
        if type(value) is dict and "stand_in" in value:
            self.__set__(model, self._revive(value["stand_in"]))
            leave_stand_in(model, self._name, value["stand_in"])
            return self.__get__(model, owner)
        return value.value if isinstance(value, _Given) else value

    def __set__(self, model: Any, value: Any) -> None:
        vars(model)[self._name] = _wrapped(value, given=value) if self._is_object(value) else value


def _wrapped(value: Any, /, **data: Any) -> _Given:
    given = _Given(data)
    given.value = value
    return given


def leave_stand_in(model: Any, option: str, data: Any) -> None:
    vars(model)[option] = _wrapped(getattr(model, option), stand_in=data)
