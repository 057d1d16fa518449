import httpx
import jsonschema_rs
from harness.api import ok
from openapi_spec_validator import validate


def test_replies_match_the_openapi_description(server, agent, reviewer):
    description = httpx.get(f"{server.url}/api/v1/openapi.json").json()
    validate(description)
    call = agent.submit()
    replies = [
        ("CallReply", call),
        ("CallReply", ok(reviewer.decide(call, "edit", input={"command": "ls"}))),
        ("Problem", agent.claim(call).json()),
        ("Problem", agent.post("calls").json()),
        ("CallPage", ok(reviewer.get("calls"))),
        ("RecordReply", ok(reviewer.get(f"calls/{call['id']}/record"))),
        ("EventPage", ok(reviewer.get("events"))),
        ("RunPage", ok(agent.get("runs"))),
        ("Identity", ok(agent.get("me"))),
    ]
    for name, reply in replies:
        schema = {"$ref": f"#/components/schemas/{name}", "components": description["components"]}
        jsonschema_rs.validate(schema, reply)
        assert reply.keys() <= description["components"]["schemas"][name]["properties"].keys()
