"""What the clients ask a model for. All is bounded, so that even a random model comes to an end."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field


class Stop(BaseModel):
    city: Literal["Oslo", "Köln", "京都"]
    nights: Annotated[int, Field(ge=1, le=9)]


class Trip(BaseModel):
    """A journey."""

    code: Annotated[str, Field(pattern=r"^[A-Z]{2}[0-9]{3}$")]
    stops: Annotated[list[Stop], Field(min_length=1, max_length=2)]
    note: Annotated[str, Field(max_length=6)] | None


class Weather(BaseModel):
    """Tells the weather in a city."""

    city: Literal["Oslo", "Köln", "京都"]
    days: Annotated[int, Field(ge=1, le=7)]


# A tool's result, which is long enough to show in the number of a prompt's tokens. Each is a byte.
FORECAST = "Rain. " * 50
