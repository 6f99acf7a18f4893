from robobss_ros.tracking.persons import Persons


def test_a_track_keeps_its_person():
    persons = Persons(16000)
    assert [persons.guess(track) for track in (7, 3, 7, 9, 3)] == [1, 2, 1, 3, 2]
