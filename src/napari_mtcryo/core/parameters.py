"""The base of every algorithm's parameters."""

from pydantic import BaseModel, ConfigDict


class Parameters(BaseModel):
    """A frozen, flat model that holds each default, bound and help text once.

    Flags, TOML settings, dock forms and run records are all made from it. Fields are bool, int, float, str or
    Literal, and `None` means "estimate it from the data".
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
