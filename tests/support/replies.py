"""What the stand-in answers to the readers' prompts. It goes by categories alone."""

import re


def system_of(request):
    system = request.get("system", "")
    return system if isinstance(system, str) else "\n".join(block["text"] for block in system)


def prompt_of(request):
    content = request["messages"][0]["content"]
    return content if isinstance(content, str) else "\n".join(block["text"] for block in content)


def tagged(tag, prompt):
    """The lines of each block with this tag."""
    return [block.splitlines() for block in re.findall(rf"<{tag}>\n(.*?)\n?</{tag}>", prompt, re.DOTALL)]


def slates_of(request):
    """The headlines in the order shown."""
    return [[line.partition(" ")[2] for line in slate] for slate in tagged("slate", prompt_of(request))]


def graded(grades):
    """The reply that gives each slate's headlines these grades."""
    flat = [grade for slate in grades for grade in slate]
    return {"grades": [flat[first : first + 5] for first in range(0, len(flat), 5)]}


def plausible_reply(request):
    if "topics" in request["output_config"]["format"]["schema"]["properties"]:
        return {"topics": ["sport"], "entities": ["Alderport"]}
    read = [_category(line) for line in tagged("history", prompt_of(request))[0]]
    return graded(
        [
            [round(1 + 8 * (read.count(_category(line)) / max(len(read), 1)) ** 0.5) for line in slate]
            for slate in slates_of(request)
        ]
    )


def _category(line):
    return line.partition("]")[0]
