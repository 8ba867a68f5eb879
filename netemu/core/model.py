"""The base of everything that a scenario can state, and the types of its values."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar, Union

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

from netemu.core.errors import BadInput
from netemu.core.wording import suggestion

# These break a line, steer a terminal or turn text around. A no-break space and an emoji's joiner do none of that.
CONTROL = r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"


class Model(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True, serialize_by_alias=True
    )

    @classmethod
    def stated_keys(cls) -> dict[str, str]:
        """Returns the key by which a scenario states each field."""
        return {name: field.alias or name for name, field in cls.model_fields.items()}

    @model_validator(mode="before")
    @classmethod
    def _refuse_slips(cls, given: Any) -> Any:
        """Refuses unknown keys, and true or false for a number, as pydantic would read `mu: true` as 1."""
        for key, value in given.items() if isinstance(given, dict) else ():
            if str(key).isdigit():
                raise BadInput("unknown key; write decimals with a point, as in 0.25", key)
            if ":" in str(key):
                raise BadInput("unknown key; YAML needs a space after a colon, as in steps: 100", key)
            if (field := cls.model_fields.get(key)) is None:
                by_alias = {stated: cls.model_fields[name] for name, stated in cls.stated_keys().items()}
                if (field := by_alias.get(key)) is None:
                    raise BadInput(f"unknown key; {suggestion(str(key), by_alias)}", key)
            if _holds_truth(value) and not any(word in str(field.annotation) for word in ("bool", "Any")):
                raise BadInput("true and false do not belong here; if it is a name, put it in quotes", key)
        return given


Kind = TypeVar("Kind", bound=Model)


def _holds_truth(value: Any) -> bool:
    return isinstance(value, bool) or (isinstance(value, list) and any(map(_holds_truth, value)))


def kinds_of(*classes: type[Kind]) -> dict[str, type[Kind]]:
    return {cls.model_fields["kind"].default: cls for cls in classes}


def one_of(
    kinds: Mapping[str, type[Model]], custom: Callable[[dict, Any], Model] | None = None, default: str = ""
) -> Any:
    """Marks a field whose `kind` picks its model. `custom` builds the user's own kind."""

    def pick(given: Any, info: ValidationInfo) -> Any:
        if isinstance(given, Model):
            return given
        names = [*kinds, *(["custom"] if custom else [])]
        if isinstance(given, str):
            given = {"kind": given}
        if not isinstance(given, dict):
            fields = kinds[default].model_fields if default else {}
            required = [f"{key}: ..." for key, field in fields.items() if field.is_required()]
            example = ", ".join(required) or f"kind: {names[0]}, ..."
            raise BadInput(f"should be a mapping such as {{{example}}}")
        given = {"kind": default, **given} if default else given
        if "kind" not in given:
            typo = next((key for key in given if suggestion(str(key), ["kind"]).endswith("?")), None)
            if typo is not None:
                raise BadInput("unknown key; did you mean 'kind'?", typo)
            raise BadInput(f"is required; {suggestion('', names)}", "kind")
        kind = str(given["kind"])
        if kind not in names:
            raise BadInput(f"unknown kind {kind!r}; {suggestion(kind, names)}", "kind")
        if custom and kind == "custom":
            return custom(given, info.context)
        return kinds[kind].model_validate(given, context=info.context)

    words = Literal.__getitem__(tuple(kinds))  # A kind with no keys may be given as its name alone.
    shapes: Any = (*kinds.values(), words, *([_CustomShape] if custom else []))
    return BeforeValidator(pick, json_schema_input_type=Union[shapes])  # noqa: UP007


class _CustomShape(BaseModel, extra="allow", title="Custom", defer_build=True):
    """Your own kind, from a Python file. Further keys are its parameters."""

    kind: Annotated[str, Field(pattern="^custom$")]
    path: str


def _as_typed(value: Any) -> Any:
    """Returns a number as it was typed. YAML reads 007 as 7, but the scenario reader keeps the spelling in `text`."""
    return getattr(value, "text", str(value)) if isinstance(value, int | float) else value


def _rectangular(rows: Sequence[Sequence[float]]) -> Sequence[Sequence[float]]:
    if not rows or not rows[0] or len({len(row) for row in rows}) != 1:
        raise BadInput("a matrix needs rows of one length")
    return rows


def _printable(text: str) -> str:
    if re.search(CONTROL, text):
        raise BadInput(f"{text!r} holds a control character")
    return text


Label = Annotated[
    str, Field(min_length=1), BeforeValidator(_as_typed, json_schema_input_type=str | float), AfterValidator(_printable)
]
Pair = Annotated[list[Label], Field(min_length=2, max_length=2)]
Probability = Annotated[float, Field(ge=0, le=1)]
Forgetting = Annotated[float, Field(gt=0, le=1)]
Vector = Annotated[list[float], Field(min_length=1)]
Matrix = Annotated[list[list[float]], AfterValidator(_rectangular)]
