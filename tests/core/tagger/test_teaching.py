"""Teaching in one step, which goes on after an interruption."""

import pytest

from geiton import Source, Tagger, evaluate, teaching
from geiton.errors import InvalidInputError
from geiton.settings import LearnedOptions, Settings
from geiton.teaching import KEPT, StoredGuesses
from tests.core.tagger.conftest import words_of

QUICK = Settings(language="el", learned=LearnedOptions(passes=5))


@pytest.fixture(scope="module")
def sentences(seen):
    return [s if number % 8 == 0 else s.unlabelled() for number, s in enumerate(seen)]


@pytest.fixture
def guessed(monkeypatch):
    """The parts that the teacher has tagged."""
    parts, guess = [], teaching.guess
    monkeypatch.setattr(teaching, "PART_WORDS", 400)
    monkeypatch.setattr(teaching, "guess", lambda t, part: parts.append(part) or guess(t, part))
    return parts


def test_the_pupil_beats_the_labels_alone_and_keeps_only_them(sentences, greek, unseen):
    pupil, alone = teaching.teach(sentences, QUICK, teacher=greek), Tagger.fit(sentences, QUICK)
    assert evaluate(pupil, unseen).upos > evaluate(alone, unseen).upos + 0.05
    assert pupil.examples == alone.examples
    assert Source("teacher", "teacher") in pupil.sources
    assert all(word.lemma for word in pupil.tag([unseen[0].forms])[0])


def test_an_interrupted_run_goes_on_and_mends_a_torn_part(sentences, greek, guessed, tmp_path):
    def interrupt(done, step):
        if len(guessed) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        teaching.teach(sentences, QUICK, teacher=greek, folder=tmp_path, progress=interrupt)
    torn = min(tmp_path.iterdir())
    torn.write_bytes(torn.read_bytes()[:100])
    resumed = teaching.teach(sentences, QUICK, teacher=greek, folder=tmp_path)
    assert len(guessed) == len(list(tmp_path.iterdir())) + 1 > 4
    assert resumed.to_bytes() == teaching.teach(sentences, QUICK, teacher=greek).to_bytes()
    (tmp_path / "notes.txt").touch()
    teaching.clear(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_stored_guesses_are_the_teachers_and_say_nothing_of_other_sentences(greek, tiny, unseen):
    words = words_of(unseen[:4])
    stored = StoredGuesses([teaching.guess(tiny, words[:1]), teaching.guess(greek, words[1:3])])
    found, wanted = stored.predict(words[1:]), greek.predict(words[1:3])
    end = len(wanted.candidates)
    assert [found.tags[n] for n in found.candidates[:end, 0]] == [
        wanted.tags[n] for n in wanted.candidates[:, 0]
    ]
    assert found.probabilities[:end] == pytest.approx(wanted.probabilities[:, :KEPT], abs=1e-3)
    assert (found.candidates[end:] == -1).all()


def test_teaching_needs_text_labels_and_a_teacher_of_the_same_task(sentences, seen, tiny):
    with pytest.raises(InvalidInputError, match="Add raw text"):
        teaching.teach(seen, QUICK)
    with pytest.raises(InvalidInputError, match="no labelled word"):
        teaching.teach(sentences[1:3], QUICK)
    with pytest.raises(InvalidInputError, match="task is morphology, not xpos"):
        teaching.teach(sentences, Settings(task="xpos"), teacher=tiny)
