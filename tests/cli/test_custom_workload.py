"""examples/custom_workload.cpp, which adds a load of its own to a sweep."""

from __future__ import annotations

from harness import ProgramTest


class CustomWorkloadTest(ProgramTest):
    def test_its_second_turns_hold_the_first_and_the_servers_reply(self) -> None:
        server = self.serve()
        server.repeats = "la "
        out, _ = self.call(f"example_custom_workload {server.url}")
        self.assertRegex(out, r"Follow up +1K +4 +(! )?Valid")
        chats = [body["messages"] for body in server.completions if body["max_tokens"] == 32]
        seconds = [messages for messages in chats if len(messages) > 1]
        self.assertTrue(seconds)
        for question, answer, follow_up in seconds:
            self.assertIn([question], chats)
            self.assertEqual(answer, {"role": "assistant", "content": "la " * 32})
            self.assertEqual(follow_up, {"role": "user", "content": "Why?"})
