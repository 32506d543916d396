"""Right answers earn their points, wrong ones do not, and the hints name the mistake."""

import pytest
from instructor.planted import RIGHT, WRONG

from homework.tasks import BY_NAME, NOT_STARTED, PASSED, TASKS

pytestmark = pytest.mark.slow


def ids(cases):
    return [f"{case[0]}{number}" for number, case in enumerate(cases)]


def test_the_solution_scores_all_and_the_starter_nothing(grader, submission):
    assert [mark.status for mark in grader.grade(submission(), TASKS)] == [PASSED] * len(TASKS)
    assert [mark.status for mark in grader.grade(submission(done=[]), TASKS)] == [NOT_STARTED] * len(TASKS)


@pytest.mark.parametrize("task", TASKS, ids=list(BY_NAME))
def test_any_one_task_earns_its_points(grader, submission, task):
    (mark,) = grader.grade(submission(done=[task.name]), [task])
    assert mark.points == task.points, mark.message


def test_a_wrong_task_costs_no_task_that_calls_it(grader, submission):
    folder = submission(edits={"critic_targets": "return re_n"})
    marks = grader.grade(folder, [task for task in TASKS if task.assignment == "hw3"])
    assert [mark.task.name for mark in marks if not mark.points] == ["critic_targets"]


@pytest.mark.parametrize(("task", "edit", "phrase"), WRONG, ids=ids(WRONG))
def test_a_planted_mistake_loses_its_points_and_is_named(grader, submission, task, edit, phrase):
    (mark,) = grader.grade(submission(edits={task: edit}), [BY_NAME[task]])
    assert mark.points == 0
    assert phrase in mark.message.splitlines()[0]


@pytest.mark.parametrize(("task", "edit"), RIGHT, ids=ids(RIGHT))
def test_a_differently_written_answer_gets_full_marks(grader, submission, task, edit):
    (mark,) = grader.grade(submission(done=[task], edits={task: edit}), [BY_NAME[task]])
    assert mark.status == PASSED, mark.message
