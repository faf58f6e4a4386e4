"""The limit on the size of a message, just below and just above."""

from tests.kafka.test_topics import sending
from tests.support.flows import jsonl, write_parquet


def test_the_largest_message_is_sent_and_a_larger_one_is_a_bad_row(flow, new_topic):
    most = 1_000_000 - 100
    text = "x" * (most - len('a{"k":"a","s":""}'))
    write_parquet("in.parquet", k=["a", "b"], s=[text, text + "x"])
    result = flow(sending(topic := new_topic(), "key: k", "in.parquet"))
    assert result.status == 0, result.err
    assert [(one.key(), len(one.key() + one.value())) for one in topic.messages()] == [(b"a", most)]
    [bad] = jsonl("bad.jsonl")
    assert "message.max.bytes, which is 1,000,000" in bad["reason"]
