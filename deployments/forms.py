"""The deployments' entry points: `deployments.forms.nightly` is that flow, with a parameter for each setting.

A flow takes its settings as one object. Prefect replaces a deployment's parameter as a whole, so a run that was given
only a date would lose all the other defaults.
"""

from inspect import Parameter, Signature
from typing import Any

from prefect import Flow

from deployments.plans import Plan, read_plans, refuse_secrets

UNSET = "(unset)"


class Form(Flow[..., Any]):
    def __init__(self, plan: Plan) -> None:
        flow = plan.flow

        def run(settings: Any) -> Any:
            return flow.fn(settings)

        # Prefect checks the names against this twice: the fields as they arrive, and `settings` once validated.
        names = ["settings", *plan.model.model_fields]
        run.__signature__ = Signature(  # type: ignore[attr-defined]
            [Parameter(name, Parameter.KEYWORD_ONLY, default=UNSET) for name in names]
        )
        super().__init__(
            run, flow.name, flow_run_name=flow.flow_run_name, task_runner=flow.task_runner, persist_result=False
        )
        self._flow = flow

    def validate_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """What this returns is what the run, its name and its task runner get."""
        fields = {name: value for name, value in parameters.items() if value != UNSET}
        refuse_secrets(fields)
        return self._flow.validate_parameters({"settings": fields})


def form_schema(flow: Flow[..., Any]) -> dict[str, Any]:
    schema = flow.parameters.model_dump_for_openapi()
    definitions = dict(schema["definitions"])
    settings: dict[str, Any] = definitions.pop(schema["properties"]["settings"]["$ref"].rpartition("/")[2])
    return settings | {"definitions": definitions}


def __getattr__(name: str) -> Form:
    """A run loads its own flow alone."""
    for plan in read_plans():
        if plan.name == name:
            return Form(plan)
    raise AttributeError(name)
