from tfseqgen.engine.progress import ProgressBar
from tfseqgen.engine.schedule import Schedule


def test_a_run_of_few_slow_steps_writes_lines_to_a_log(capsys):
    schedule = Schedule(total_steps=None, total_seconds=600)
    bar = ProgressBar(schedule)
    bar.set_params({"steps": 1000})
    bar.on_train_begin()
    bar.on_epoch_begin(0)
    for batch in range(8):
        schedule.step, schedule.seconds = batch + 1, 35 * (batch + 1)
        bar.on_train_batch_end(batch, {"loss": 1})
    assert capsys.readouterr().err.count("of the run") == 4
