"""Replies are written in the background, while the raters read the ones before."""

import collections
import threading

from tfseqgen.ratings.questions import Question, QuestionMaker

_QUESTIONS_AHEAD = 6
# On a CPU, a few replies take little longer than one.
_BATCH_SIZE = 4
# Someone is waiting for it. But a model answers one text alone without its graph, which is slower.
_FIRST_BATCH_SIZE = 2
_LARGEST_BATCH = 64
_SECONDS_TO_FINISH = 1


class QuestionWriter:
    """Keeps a few questions ready, from the prompt numbered `start`, until it is closed.

    The batches depend on the replies and never on timing, so a seed gives the same questions.
    """

    def __init__(self, maker: QuestionMaker, start: int) -> None:
        self._maker = maker
        self._ready: collections.deque[Question] = collections.deque()
        self._askable_count = 0
        self._error: Exception | None = None
        self._has_stopped = False
        self._changed = threading.Condition()
        # No daemon: Python may crash if it exits while TensorFlow is at work.
        self._thread = threading.Thread(target=self._write, args=[start], name="question writer")
        self._thread.start()

    def wait(self, seconds: float | None = None) -> bool:
        """Wait until there is a question to ask or no more will come, and return whether so."""
        with self._changed:
            return self._changed.wait_for(
                lambda: self._askable_count > 0 or self._has_stopped, seconds
            )

    def take(self) -> list[Question]:
        """Return the questions that are ready, up to the first that is not moot. It never waits.

        If the model has failed, its error is raised once the earlier questions are taken.
        """
        with self._changed:
            if self._error is not None and not self._ready:
                raise self._error
            taken: list[Question] = []
            while self._ready and (not taken or taken[-1].is_moot):
                taken.append(self._ready.popleft())
            self._askable_count -= sum(not question.is_moot for question in taken)
            self._changed.notify_all()
            return taken

    def close(self) -> None:
        """Stop writing. A long batch cannot be cut short, so it ends alone and is dropped."""
        self._stop()
        self._thread.join(_SECONDS_TO_FINISH)

    def _write(self, start: int) -> None:
        size = _FIRST_BATCH_SIZE
        try:
            while start < len(self._maker.prompts) and self._wait_for_room():
                questions = self._maker.questions(start, size)
                askable_count = sum(not question.is_moot for question in questions)
                with self._changed:
                    self._ready += questions
                    self._askable_count += askable_count
                    self._changed.notify_all()
                start += size
                size = min(2 * size, _BATCH_SIZE if askable_count else _LARGEST_BATCH)
        except Exception as error:
            self._error = error
        finally:
            self._stop()

    def _wait_for_room(self) -> bool:
        """Wait until more questions are needed. Return False if none ever will be."""
        with self._changed:
            while not self._has_stopped and threading.main_thread().is_alive():
                if self._askable_count < _QUESTIONS_AHEAD:
                    return True
                self._changed.wait(_SECONDS_TO_FINISH)
            return False

    def _stop(self) -> None:
        with self._changed:
            self._has_stopped = True
            self._changed.notify_all()
