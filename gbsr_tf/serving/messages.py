"""What the server takes and gives, with its limits. These also make its OpenAPI page."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

MAX_BODY_BYTES = 2**22
MAX_K = 1_000
MAX_PROFILE_IDS = 10_000
MAX_FILTER_IDS = 100_000

Id = Annotated[str, BeforeValidator(lambda id: str(id) if type(id) is int else id, str | int)]
# Without `fail_fast`, a long list of wrong values would cost an error each.
Profile = Annotated[list[Id], Field(max_length=MAX_PROFILE_IDS, fail_fast=True)]
Filter = Annotated[list[Id], Field(max_length=MAX_FILTER_IDS, fail_fast=True)]


class _Question(BaseModel):
    # A misspelt `exclude` must not bring sold-out items back in silence.
    model_config = ConfigDict(extra="forbid", strict=True)

    k: int = Field(10, ge=1, le=MAX_K, description="The length of the list.")
    exclude: Filter | None = Field(None, description="Items to leave out.")
    only: Filter | None = Field(None, description="The items to choose among. Default: all.")


class Recommend(_Question):
    user: Id | None = Field(None, description="Default: a newcomer.")
    items: Profile | None = Field(None, description="Their latest items.")
    friends: Profile | None = Field(None, description="Their new friends.")
    include_known: bool = Field(False, description="Let items that they have back in.")
    explain: bool = Field(False, description="Needs a server that was started with --explain.")


class Similar(_Question):
    item: Id


class Item(BaseModel):
    item: str
    score: float
    terms: dict[str, float] | None = Field(None, description="With explain: the score's shares.")
    top_items: dict[str, float] | None = None
    top_friends: dict[str, float] | None = None


class Answer(BaseModel):
    items: list[Item]
    unknown: list[str] = Field(description="The ids of the request that this version lacks.")
    version: str


class Problem(BaseModel):
    type: str
    field: str | None
    message: str


class Refusal(BaseModel):
    error: Problem
