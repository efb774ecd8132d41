from cosboost.workflow.reports.labels import shortened, wrapped


def test_wide_letters_leave_room_for_fewer():
    narrow, capital, japanese = (shortened(letter * 100 + "7", 20) for letter in "iN温")
    assert len(narrow) > len(capital) > len(japanese) == 19 and japanese.endswith("温7")
    assert shortened("pressure_change_past3h", 20) == "pressure_change_past3h"


def test_a_run_keeps_the_middle_of_its_name():
    name = "scaler=geometric_median weights=temperature model.learning_rate=0.05"
    assert len(wrapped(name)) > 1 and " ".join(wrapped(name)) == name
