"""The files of an array's tasks that no agent has seen."""

from remote_agent.cluster import files
from remote_agent.protocol.cluster import FindJobFiles, ScheduledJob
from tests.support import samples


def test_a_file_is_looked_into_again_only_if_it_was_cut_or_replaced(tmp_path, monkeypatch):
    seen, grown, cut, replaced = (str(samples.write(tmp_path / f"shard{n}.jsonl", [samples.row(n)])) for n in range(4))
    request = FindJobFiles(ScheduledJob("slurm", "17", "gen", 0.0), 1.0, seen=((seen, "0"),))
    assert files.find_job_files(request, None).found == (seen, grown, cut, replaced)

    samples.append(tmp_path / grown, [samples.row(9)])
    samples.write(tmp_path / cut, b"")
    samples.write(tmp_path / "new", ({"id": n, "prompt": f"question {n}"} for n in range(20))).rename(replaced)
    looked, is_output = [], files.is_output
    monkeypatch.setattr(files, "is_output", lambda path: looked.append(path) or is_output(path))
    assert files.find_job_files(request, None).found == (seen, grown)
    assert set(looked) <= {cut, replaced}
