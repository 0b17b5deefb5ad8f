"""The broker looks in Redis only for an operation that could be there."""

from native import new_key


def create(api, key):
    headers = {**key, "Prefer": "wait"}
    answer = api.post("/v1/sandboxes", {"template": "base"}, headers=headers).expect(202)
    return answer["sandbox_id"], answer["operation"]


def test_the_newest_operation_is_not_run_again_even_by_the_next_broker(make_cluster):
    cluster = make_cluster(pool=0)
    key = new_key()
    first = create(cluster.api, key)
    assert first[1]["state"] == "succeeded"
    assert create(cluster.api, key) == first
    cluster.kill("broker")
    assert create(cluster.api, key) == first
    assert len(cluster.vmms()) == 1
