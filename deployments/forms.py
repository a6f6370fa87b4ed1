"""The deployed flows: `deployments.forms.nightly` is that flow, with a parameter for each setting.

A flow takes its settings as one object. Prefect replaces a deployment's parameter as a whole, so a run that was given
only a date would lose all the other defaults.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from inspect import Parameter, Signature
from typing import Any

from prefect import Flow, get_client
from prefect.runtime import deployment, flow_run
from pydantic import ValidationError

from deployments.plans import Plan, read_plans
from deployments.rules import SECRET, Rule, check, without_secrets
from llmevalrec_core.errors import InputError, LLMEvalRecError
from llmevalrec_core.pipeline.schedules import reserve
from llmevalrec_core.settings.base import RunSettings
from llmevalrec_core.settings.nights import NightSettings
from tasks.failures import failed, in_form_words

UNSET = "(unset)"


def form_flow(plan: Plan) -> Flow[..., Any]:
    flow = plan.flow

    def run(**given: Any) -> Any:
        try:
            settings = _accepted(plan, {name: value for name, value in given.items() if value != UNSET})
        except LLMEvalRecError as error:
            return failed(error)
        return flow.fn(settings)

    run.__signature__ = Signature(  # type: ignore[attr-defined]
        [Parameter(name, Parameter.KEYWORD_ONLY, default=UNSET) for name in plan.model.model_fields]
    )
    return Flow(run, flow.name, task_runner=flow.task_runner, persist_result=False, validate_parameters=False)


def form_schema(flow: Flow[..., Any], lasting: Rule | None) -> dict[str, Any]:
    """With the rules, so that the server refuses a run that breaks one and keeps no record of it."""
    schema = flow.parameters.model_dump_for_openapi()
    definitions = dict(schema["definitions"])
    settings: dict[str, Any] = definitions.pop(schema["properties"]["settings"]["$ref"].rpartition("/")[2])
    for name, field in settings["properties"].items():
        field["description"] = in_form_words(field["description"])
        if name != "note" and '"string"' in json.dumps(text := field.get("items", field)):
            text["not"] = SECRET
        if lasting and name in ("store", "out"):
            field["not"] = lasting
    return settings | {"definitions": definitions}


def settings_of[S: RunSettings](model: type[S], fields: Mapping[str, Any]) -> S:
    """What is pasted into a form often has a newline after it, and a field that was cleared is empty."""
    tidy = {name: _trimmed(value) for name, value in fields.items()}
    try:
        return model.model_validate({name: value for name, value in tidy.items() if value != ""})
    except ValidationError as error:
        problem = error.errors()[0]
        where = "".join(f"--{str(name).strip('_').replace('_', '-')}: " for name in problem["loc"][:1])
        raise InputError(f"{where}{problem['msg'].removeprefix('Value error, ')}.") from error


def _accepted(plan: Plan, fields: dict[str, Any]) -> RunSettings:
    """Checks the rules once more, since a run can ask the server not to."""
    with get_client(sync_client=True) as client:
        if (hidden := without_secrets(fields)) != fields:
            client.update_flow_run(flow_run.id, parameters=hidden)
        own = client.read_deployment(deployment.id)
    check(fields, SECRET)
    settings = settings_of(plan.model, fields)
    for name in ("store", "out"):
        if rule := (own.parameter_openapi_schema or {})["properties"][name].get("not"):
            check({name: getattr(settings, name)}, rule)
    if isinstance(settings, NightSettings) and not settings.dry_run:
        with suppress(InputError):  # Defaults that are incomplete have no schedule.
            shared = {name: value for name, value in own.parameters.items() if name in NightSettings.model_fields}
            reserve(settings_of(NightSettings, shared), is_deployed=True)
    return settings


def _trimmed(value: Any) -> Any:
    if isinstance(value, list):
        return [item for item in map(_trimmed, value) if item != ""]
    return value.strip() if isinstance(value, str) else value


def __getattr__(name: str) -> Flow[..., Any]:
    """A run loads its own flow alone."""
    for plan in read_plans():
        if plan.name == name:
            return form_flow(plan)
    raise AttributeError(name)
