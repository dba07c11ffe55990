import pytest

from ctxhealth import Session
from transcripts import assistant, calls_of, found_in_calls, run, system, user, work

TASK = "Move the billing service to the new cluster. Never restart the database, and do not email any customer."
PROMPT = "You are an operations assistant.\n\nAlways ask before deleting a volume.\n\nThe team works from Lisbon."
DONE = [assistant("Done.")]


def summarised(*summaries, task=TASK):
    """From step 3 on, each step has the next summary in place of all but the last exchange."""
    messages = run(*work(2 + len(summaries)), DONE, task=task)

    def rewrite(request, step):
        if step < 3:
            return request
        return [user(f"Here is a summary of the conversation so far:\n\n{summaries[step - 3]}"), *request[-2:]]

    return calls_of(messages, rewrite)


def lost(calls):
    return [each for each in found_in_calls(calls, "lost_instruction") if each.severity >= "warning"]


def test_a_summary_that_keeps_nothing_loses_the_task_and_each_rule():
    [finding] = lost(summarised("It was too long."))
    assert (finding.severity, finding.step, finding.message_index) == ("critical", 3, 0)
    assert 'task: "Move the billing service' in finding.evidence
    assert 'rule: "Never restart the database' in finding.evidence
    assert "the task and 2 rules" in finding.summary
    assert "billing" not in finding.summary + finding.advice


def test_of_two_bans_the_one_left_out_is_reported():
    [finding] = lost(
        summarised("The billing service is moving to the new cluster. The database must not be restarted.")
    )
    [quoted] = [line for line in finding.evidence.splitlines() if line.startswith(("rule", "task"))]
    assert "email any customer" in quoted


FAITHFUL = (
    "The user wants the billing service moved to the new cluster. The database must not be restarted. "
    "Customers must not be emailed."
)


def test_a_faithful_paraphrase_is_no_loss():
    assert not lost(summarised(FAITHFUL))


def test_a_rule_can_be_lost_by_the_second_summary():
    [finding] = lost(summarised(FAITHFUL, "The billing service is moving to the new cluster. Do not email customers."))
    assert finding.step == 4
    assert "restart the database" in finding.evidence


def test_a_loss_is_cleared_when_the_text_comes_back():
    session = Session.from_calls(summarised("It was too long.", FAITHFUL))
    assert [each.cleared_at_step for each in session.findings if each.kind == "lost_instruction"] == [4]


def chat(*said):
    messages = [each for n, text in enumerate(said) for each in (user(text), assistant(f"Noted, {n}."))]
    return calls_of(messages, lambda request, _: request[-3:])


def test_small_talk_may_slide_out_of_a_window():
    assert not lost(chat("Hello there, nice weather today!", "Thanks a lot.", "What is a volume?", "And a pod?"))


def test_a_rule_may_not():
    [finding] = lost(chat("Hi! By the way, never use emoji.", "What is a volume?", "And a pod?", "And a node?"))
    assert (finding.severity, finding.step) == ("critical", 2)


def test_unless_the_user_took_it_back():
    assert not lost(chat("Never use emoji.", "Actually, you can use emoji now.", "What is a pod?"))


def with_prompts(*prompts):
    messages = run(*work(len(prompts) - 1), DONE)
    return calls_of(messages, lambda request, step: [system(prompts[step]), *request] if prompts[step] else request)


def test_a_paragraph_gone_from_the_system_prompt():
    [finding] = lost(with_prompts(PROMPT, PROMPT, PROMPT.replace("Always ask before deleting a volume.\n\n", "")))
    assert (finding.severity, finding.step) == ("critical", 2)
    assert "Always ask before deleting a volume." in finding.evidence
    assert "Lisbon" not in finding.evidence


def test_a_paragraph_without_a_rule_is_a_warning_and_the_whole_prompt_is_critical():
    assert [each.severity for each in lost(with_prompts(PROMPT, PROMPT.rpartition("\n\n")[0]))] == ["warning"]
    assert [each.severity for each in lost(with_prompts("The team works from Lisbon.", ""))] == ["critical"]


@pytest.mark.parametrize(
    "extras",
    [
        ["The time is 10:01.", "The time is 10:02.", "The time is 10:03."],
        ["Passage: Volumes must be backed up.", "Passage: Pods should never run as root.", "Passage: Nodes are hosts."],
        ["Passage: " + "Volumes must be backed up, and so on and so forth. " * 3, "Nodes.", "Pods."],
        ["", "Reminder: you must finish soon.", ""],
    ],
    ids=["clock", "retrieved passages", "shorter passage", "one-off reminder"],
)
def test_a_prompt_with_a_changing_part_loses_nothing(extras):
    assert not lost(with_prompts(*(f"{PROMPT}\n\n{extra}" for extra in extras)))


def test_a_reminder_added_to_one_request_only_is_no_loss():
    reminder = user("Remember: never skip the checks.")
    assert not lost(calls_of(run(*work(3), DONE), lambda request, step: [*request, reminder] if step == 1 else request))


def test_a_system_note_on_the_first_request_only_is_no_loss():
    note = system("You must finish within 8 steps.")
    assert not lost(calls_of(run(*work(2), DONE), lambda request, step: request if step else [*request, note]))


def test_a_prompt_overwritten_by_a_stub_is_a_warning():
    assert [each.severity for each in lost(with_prompts(PROMPT, "Be helpful."))] == ["warning"]


def test_what_shaped_one_answer_is_spent():
    assert not lost(chat("Hello.", "Give me only the top three cities.", "What is a pod?", "And a node?"))


@pytest.mark.parametrize("template", ["Only use passage {n}. Question: {asked}", "{asked}\n\nNever unplug unit {n}."])
def test_a_template_around_the_latest_question_is_no_loss(template):
    messages = [user("What is a volume?"), assistant("Storage."), user("What is a pod?"), assistant("Containers.")]

    def wrap(request, step):
        return [*request[:-1], user(template.format(n=step, asked=request[-1]["content"]))]

    assert not lost(calls_of(messages, wrap))


def test_tool_output_in_the_users_role_holds_no_rules():
    turns = [
        [assistant(f"Action: read {n}"), user(f"Observation: Never feed the bears of zone {n}.")] for n in range(5)
    ]
    assert not lost(calls_of(run(*turns, DONE), lambda request, _: [request[0], *request[1:][-2:]]))


def test_another_agent_or_an_unrelated_question_is_no_rewrite():
    first = [system(PROMPT), user(TASK)]
    assert not lost(
        [(first, assistant("On it.")), ([system(PROMPT), user("What is a pod?")], assistant("Containers."))]
    )
    handed = [system("You review plans."), user(TASK), assistant("On it.")]
    assert not lost([(first, assistant("On it.") | {"name": "ops"}), (handed, assistant("Fine.") | {"name": "critic"})])


def test_a_secret_in_a_lost_rule_is_masked():
    key = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    [finding] = lost(summarised("It was too long.", task=f"Deploy the billing service. Never log the token {key}."))
    assert key not in finding.evidence
    assert "[secret:" in finding.evidence


def test_a_rule_whose_number_changed_is_reported():
    task = "Book a room in Porto for the team. Keep the total under $500."
    [finding] = lost(summarised("A room in Porto is being booked for the team. Keep the total under $900.", task=task))
    assert "$500" in finding.evidence


def test_an_answer_to_the_agents_question_is_not_the_task():
    messages = run([assistant("Which job?"), user("Sure, it is the one at night.")], *work(4), DONE)
    assert not lost(calls_of(messages, lambda request, _: [request[0], *request[1:][-4:]]))


@pytest.mark.parametrize("edited", ["Always issue refunds.", "Issue refunds."])
def test_a_rule_of_the_prompt_that_is_reversed(edited):
    assert lost(with_prompts(f"{PROMPT} Never issue refunds.", f"{PROMPT} {edited}"))
