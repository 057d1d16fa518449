"""The OpenAPI description, generated from the table of endpoints."""

from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from agents.replies import Problem
from agents.routing import ENDPOINTS, PREFIX, Endpoint

_ID = {"name": "id", "in": "path", "required": True, "schema": {"type": "string", "format": "uuid"}}
_NUMBER = _ID | {"name": "number", "schema": {"type": "integer"}}


@cache
def description() -> dict[str, Any]:
    schemas: dict[str, Any] = {}

    def schema_of(adapter: TypeAdapter[Any]) -> dict[str, Any]:
        schema = adapter.json_schema(ref_template="#/components/schemas/{model}")
        schemas.update(schema.pop("$defs", {}))
        return schema

    def answer(meaning: str, reply: Any, media_type: str = "application/json") -> dict[str, Any]:
        schemas[reply.__name__] = schema_of(TypeAdapter(reply))
        reference = {"$ref": f"#/components/schemas/{reply.__name__}"}
        return {"description": meaning, "content": {media_type: {"schema": reference}}}

    def operation(method: str, path: str, endpoint: Endpoint) -> dict[str, Any]:
        request = schema_of(endpoint.request)
        described: dict[str, Any] = {
            "operationId": endpoint.handler.__name__,
            "description": endpoint.handler.__doc__,
            "parameters": [_ID] if "{id}" in path else [_NUMBER] if "{number}" in path else [],
            "responses": {
                "200": answer("Done.", endpoint.reply),
                "default": answer("Refused, with the cause.", Problem, "application/problem+json"),
            },
        }
        if endpoint.creates:
            described["responses"]["201"] = answer("Created.", endpoint.reply)
        if method == "GET":
            for name, schema in request["properties"].items():
                described["parameters"].append({"name": name, "in": "query", "schema": schema})
        else:
            described["requestBody"] = {
                "required": True,
                "content": {"application/json": {"schema": request}},
            }
        return described

    return {
        "openapi": "3.1.0",
        "info": {"title": "Signoff", "version": version("signoff")},
        "security": [{"token": []}],
        "paths": {
            PREFIX + path: {method.lower(): operation(method, path, each) for method, each in methods.items()}
            for path, methods in ENDPOINTS.items()
        },
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
