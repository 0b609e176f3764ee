"""The OpenAPI description of a model's routes. For speed, `rows` validates requests instead."""

from typing import Any

from thinkgraph.blocks.models.model import Model
from thinkgraph.blocks.models.prediction import list_probability_columns
from thinkgraph.server.model_service.rows import MAX_MAGNITUDE, MAX_ROWS
from thinkgraph.server.service import (
    GUARD_ERRORS,
    LIMIT_ERRORS,
    Schema,
    describe_json,
    describe_object,
)

MAX_LISTED_CATEGORIES = 50
_JSON_TYPES = {"number": "number", "boolean": "boolean"}
_EXAMPLES = {"number": 0, "boolean": True, "date": "2025-01-31"}


def describe_paths(model: Model, lists_values: bool) -> Schema:
    """Return the OpenAPI paths, with a property for each column that `model` reads.

    Args:
        model: The served model.
        lists_values: Whether the examples come from the training rows.
    """
    columns = {name: _describe_column(model, name, lists_values) for name in model.inputs}
    example = {"rows": [{name: schema["examples"][0] for name, schema in columns.items()}]}
    request = _describe_rows(columns)
    outputs: Schema = {
        "prediction": {"enum": model.classes} if model.classes else {"type": "number"}
    }
    probability = {"type": "number", "minimum": 0, "maximum": 1}
    response = _describe_rows(outputs | dict.fromkeys(list_probability_columns(model), probability))
    response["properties"]["notes"] = {
        "type": "array",
        "items": {"type": "string"},
        "description": "Present if a value is unusual, such as a category that training lacked.",
    }
    error = describe_object(
        ["detail"],
        detail={"type": "string"},
        row={"type": "integer", "description": "The index of the invalid row, from 0."},
        column={"type": "string"},
    )
    predict = {
        "summary": f"Predict {model.target}",
        "operationId": "predict",
        "requestBody": {"required": True, **describe_json("Raw rows.", request, example=example)},
        "responses": {
            "200": describe_json("A prediction for each row, in order.", response),
            "400": describe_json("The request or one of its rows is not valid.", error),
            **GUARD_ERRORS,
            **LIMIT_ERRORS,
        },
    }
    summary = describe_object(["model"], model={"type": "object"})
    health = {
        "summary": "Get a summary of the model",
        "operationId": "health",
        "responses": {"200": describe_json("The model's summary.", summary), **GUARD_ERRORS},
    }
    return {"/predict": {"post": predict}, "/health": {"get": health}}


def _describe_rows(properties: Schema) -> Schema:
    row = {"type": "object", "required": list(properties), "properties": properties}
    return describe_object(["rows"], rows={"type": "array", "items": row, "maxItems": MAX_ROWS})


def _describe_column(model: Model, name: str, lists_values: bool) -> Schema:
    rule = model.rules[name]
    kind = rule["kind"]
    examples: list[Any] = [_EXAMPLES.get(kind, "text")]
    schema: Schema = {"type": [_JSON_TYPES.get(kind, "string"), "null"]}
    if kind == "number":
        schema |= {"minimum": -MAX_MAGNITUDE, "maximum": MAX_MAGNITUDE}
        schema |= {"description": f"In {rule['unit']}."} if "unit" in rule else {}
        examples = list(model.number_ranges.get(name, examples)) if lists_values else examples
    elif kind == "date":
        schema["anyOf"] = [{"format": "date"}, {"format": "date-time"}]
    elif lists_values and name in model.categories:
        examples = list(model.categories[name][:MAX_LISTED_CATEGORIES])
    return schema | {"examples": examples}
