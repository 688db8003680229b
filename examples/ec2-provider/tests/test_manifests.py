import re

import yaml

from ec2_provider import config, keys
from harness import EXAMPLE, REPOSITORY

PROVIDER = yaml.safe_load((EXAMPLE / "config/provider.yaml").read_text())["spec"]


def constraints(schema, definitions):
    """What a schema demands, without its prose, its references and pydantic's way of saying "optional"."""
    if "$ref" in schema:
        return constraints(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        [present] = [option for option in schema["anyOf"] if option != {"type": "null"}]
        return constraints(present, definitions)

    kept = {}
    for keyword, value in schema.items():
        if keyword == "properties":
            kept[keyword] = {name: constraints(field, definitions) for name, field in value.items()}
        elif keyword == "required":
            kept[keyword] = sorted(value)
        elif isinstance(value, dict) and keyword in ("items", "additionalProperties"):
            kept[keyword] = constraints(value, definitions)
        # A Provider's schema refuses unknown fields without saying so.
        elif keyword not in ("$defs", "default", "description", "title", "additionalProperties"):
            kept[keyword] = value
    return kept


def test_the_provider_object_has_the_codes_schema_and_secret():
    [kind] = PROVIDER["machines"]
    generated = config.Config.model_json_schema()
    assert kind["kind"] == config.KIND
    assert constraints(kind["schema"], {}) == constraints(generated, generated["$defs"])
    assert PROVIDER["secrets"] == [keys.SECRET_NAME]


def test_the_manual_has_every_field_and_a_valid_example():
    manual = (REPOSITORY / "docs/ec2.md").read_text()
    fields = PROVIDER["machines"][0]["schema"]["properties"]
    for name in [*fields, *fields["disks"]["items"]["properties"]]:
        assert f"`{name}`" in manual
    [example] = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    assert config.check(config.parse(yaml.safe_load(example)["config"])) == []
