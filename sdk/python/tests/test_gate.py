import asyncio
import os
import subprocess
import sys
import unittest
import uuid
from datetime import date
from decimal import Decimal
from unittest import mock

import sayso
from sayso import testing
from sayso._transport import is_safe_address

TOOL = "draft.archive"


class AddressTest(unittest.TestCase):
    def test_a_token_leaves_this_machine_only_over_tls(self):
        safe = ["https://gate.example.com", "http://127.0.0.1:7296", "http://localhost/", "http://[::1]:1"]
        unsafe = [
            "http://gate.example.com",
            "http://localhost.example.com",
            "http://localhost:1@example.com",
            "localhost:7296",
        ]
        self.assertEqual(list(filter(is_safe_address, safe + unsafe)), safe)


class GateTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.kit = cls.enterClassContext(testing.kit(TOOL))

    def setUp(self):
        self.owner = f"é/{self.id()}"
        declared = {
            "archive": {
                "capability": TOOL,
                "items": lambda arguments: arguments["ids"],
            },
            "list": {"read": True},
        }
        self.gate = self.kit.connect(self.owner, "tidy", declared=declared)
        self.consent = self.kit.consent_of(self.owner)

    def test_a_held_action_runs_once_after_its_approval(self):
        held = self.gate.act(TOOL, self.fail)
        self.assertEqual((bool(held), held.status, held.code), (False, "held", "needs_consent"))
        self.consent.approve(*(question["id"] for question in self.consent.questions()))
        self.assertEqual(self.gate.act(TOOL, lambda: 7).value, 7)
        self.assertEqual(self.gate.act(TOOL, self.fail).status, "held")

    def test_limits_count_declared_items_until_a_stop_or_a_revocation(self):
        grant = self.consent.grant("tidy", TOOL, limits=[{"max": 3, "per": "week"}])
        self.assertTrue(self.gate.check("archive", arguments={"ids": [1, 2]}))
        self.assertEqual(self.gate.check("archive", arguments={"ids": [3, 4]}).code, "over_limit")
        self.assertFalse(self.gate.check("archive", arguments={"ids": None}))
        self.assertEqual(self.gate.standing()["grants"][0]["limits"][0]["left"], 1)
        self.consent.stop("enough")
        self.assertEqual(self.gate.check("list").code, "stopped")
        self.consent.resume()
        self.assertTrue(self.gate.check("list"))
        self.assertEqual(self.consent.revoke(grant), [grant])
        self.assertEqual(self.gate.check(TOOL).code, "needs_consent")

    def test_a_key_runs_once_and_only_certain_failure_frees_it(self):
        self.consent.grant("tidy", TOOL)
        self.assertRaises(sayso.NotDone, self.gate.act, TOOL, lambda: asyncio.sleep(0), key="1")
        done = sayso.AsyncGate(self.gate).act(TOOL, lambda: asyncio.sleep(0), key="1")
        self.assertEqual(asyncio.run(done).status, "done")
        self.assertEqual(self.gate.act(TOOL, self.fail, key="1").status, "duplicate")
        self.assertRaises(ZeroDivisionError, self.gate.act, TOOL, lambda: 1 / 0, key="2")
        self.assertEqual(self.gate.act(TOOL, self.fail, key="2").status, "unknown")

    def test_an_undo_reaches_its_handler_once(self):
        self.consent.grant("tidy", TOOL)
        self.gate.act(TOOL, lambda: {"undo": [1]})
        self.consent.undo(self.consent.notices()[0]["id"])
        handler = mock.AsyncMock()
        for expected in (["done"], []):
            undone = sayso.run_undos({TOOL: {"undo": handler}}, server=self.kit.server, token=self.kit.token)
            self.assertEqual([undo.status for undo in undone], expected)
        handler.assert_awaited_once_with([1], self.owner)

    def test_the_usual_values_that_json_lacks_are_converted(self):
        self.consent.grant("tidy", TOOL)
        ids = {uuid.UUID(int=1)}
        token = [ids, date(2027, 1, 2), Decimal("1.10")]
        done = self.gate.act(TOOL, lambda: {"undo": token}, items=ids)
        self.consent.undo(done.action)
        handler = mock.Mock()
        sayso.run_undos({TOOL: {"undo": handler}}, server=self.kit.server, token=self.kit.token)
        expected = [[str(uuid.UUID(int=1))], "2027-01-02", "1.10"]
        handler.assert_called_once_with(expected, self.owner)

    def test_an_undo_that_cannot_be_stored_is_logged_and_the_action_is_done(self):
        self.consent.grant("tidy", TOOL)
        for key, token in enumerate([object(), 2**70, "x" * 2**21]):
            work = mock.Mock(return_value={"undo": token})
            with self.assertLogs("sayso") as logged:
                self.assertFalse(self.gate.act(TOOL, work, key=str(key)).reported)
            self.assertIn("cannot be undone", logged.output[0])
            again = self.gate.act(TOOL, self.fail, key=str(key))
            self.assertEqual(again.status, "duplicate")

    def test_a_doubt_gets_its_answer(self):
        self.consent.answer(self.gate.ask("Keep it?", "yes")["id"], "no")
        self.assertEqual(self.gate.ask("Keep it?", "yes")["reply"], "no")

    def test_whatever_goes_wrong_on_the_way_is_a_refusal(self):
        self.consent.grant("tidy", TOOL)
        self.assertEqual(self.gate.act(TOOL, self.fail, arguments=object()).code, "unavailable")
        self.assertEqual(self.gate.act("archive", self.fail, arguments={}).code, "unavailable")
        self.assertIn("gave no list", self.gate.act("archive", self.fail).reason)
        for owner in (7, None):
            refused = self.kit.connect(owner, "tidy").act(TOOL, self.fail)
            self.assertIn("the owner must be a str", refused.reason)
        with testing.kit(TOOL) as ended:
            gone = ended.connect(self.owner, "tidy")
        self.assertEqual(gone.act(TOOL, self.fail).code, "unavailable")

    def test_with_no_server_the_binary_is_a_child(self):
        gate = sayso.connect(self.owner, "tidy")
        with mock.patch.dict(os.environ, SAYSO_BIN="./missing"):
            self.assertIn("SAYSO_BIN", gate.act(TOOL, self.fail).reason)
        self.assertEqual(gate.act(TOOL, self.fail).status, "held")

    def test_only_the_consent_client_needs_cryptography(self):
        script = "import sys; sys.modules['cryptography'] = None; import sayso; print('worker'); import sayso.consent"
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
        self.assertEqual(done.stdout, "worker\n")
        self.assertIn("with its `consent` extra", done.stderr)

    def test_a_token_with_no_server_starts_no_ledger(self):
        with mock.patch.dict(os.environ, SAYSO_TOKEN=self.kit.token):
            self.assertIn("a token and no server", sayso.connect(self.owner, "tidy").act(TOOL, self.fail).reason)

    def test_a_declared_amount_is_limited(self):
        declared = {TOOL: {"amount": lambda price: {"value": price, "unit": "EUR"}, "label": "Refund"}}
        gate = self.kit.connect(self.owner, "tidy", declared=declared)
        self.consent.grant("tidy", TOOL, limits=[{"max": 50, "per": "month", "unit": "EUR"}])
        self.assertEqual([bool(gate.check(TOOL, arguments=Decimal("25.10"))) for _ in range(2)], [True, False])
        self.assertEqual(self.consent.questions()[0]["sentence"], "Refund (25.10 EUR) is over the limit that you set.")

    def test_an_approved_call_whose_amount_has_grown_is_not_carried_out(self):
        orders, run = {1: 40, 2: 40, 3: 40}, mock.Mock(return_value=None)
        declared = {"refund": {"amount": lambda order: {"value": orders[order], "unit": "usd"}, "run": run}}
        gate = self.kit.connect(self.owner, "tidy", declared=declared)
        self.consent.approve(*(gate.check("refund", arguments=order).question for order in (1, 2)))
        orders[1] = 400
        carried = sayso.run_approved(declared, self.owner, server=self.kit.server, token=self.kit.token)
        self.assertEqual(sorted(call.status for call in carried), ["done", "skipped"])
        self.assertEqual([call.args[0] for call in run.call_args_list], [2])

        paused = gate.check("refund", arguments=3, chat="pause")
        del orders[3]
        self.assertEqual(gate.question_of("refund", arguments=3)["id"], paused.question)

    def test_part_of_a_batch_is_carried_out_once_and_undone_by_the_item_and_then_its_owner_is_erased(self):
        run, undo = mock.Mock(return_value={"undo_each": {1: "one", 3: "three"}}), mock.Mock()
        declared, connection = (
            {"archive": {"run": run, "undo": undo}},
            {"server": self.kit.server, "token": self.kit.token},
        )
        held = self.gate.act("archive", self.fail, arguments={"ids": [1, 2, 3]})
        part = self.consent.approve_part(held.question, [1, 3])
        for expected in ([sayso.Carried(self.owner, part, "done")], []):
            self.assertEqual(sayso.run_approved(declared, self.owner, **connection), expected)
        self.assertEqual([run.call_args.args[0], run.call_args.args[1].items], [{"ids": [1, 3]}, [1, 3]])
        self.consent.undo(self.consent.notices()[0]["id"], [3])
        sayso.run_undos(declared, self.owner, **connection)
        undo.assert_called_once_with("three", self.owner)

        def theirs():
            return [event["type"] for event in sayso.events(**connection) if event["owner"] == self.owner]

        self.assertEqual(theirs()[-1], "undo.done")
        self.consent.erase()
        self.assertEqual([theirs(), self.consent.export()["notices"]], [[], []])

    def test_a_webhook_counts_only_if_it_is_signed_and_recent(self):
        secret, body = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", b'{"test": 2432232314}'
        headers = {
            "Webhook-Id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
            "Webhook-Timestamp": "1614265330",
            "Webhook-Signature": "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
        }
        self.assertRaises(sayso.SaysoError, sayso.verify_event, body, headers, secret)
        with mock.patch("time.time", return_value=1614265340):
            self.assertEqual(sayso.verify_event(body, headers, secret), {"test": 2432232314})
            self.assertRaises(sayso.SaysoError, sayso.verify_event, b"{}", headers, secret)
            self.assertRaises(sayso.SaysoError, sayso.verify_event, body, {}, secret)

    def test_a_panels_yes_needs_the_seal_of_a_page_that_this_owner_was_shown(self):
        approval = {"do": "approve", "id": self.gate.check("mail").question}
        shown = self.consent.panel({"do": "show", "zone": "Mars/Olympus"}, [{"job": "tidy", "capability": TOOL}])
        agreement, foreign = {"do": "agree", **shown["offers"][0]}, self.kit.consent_of("q").panel({"do": "show"})
        altered = agreement | {"statement": agreement["statement"].replace("tidy", "any")}
        for forged in (approval, approval | {"seal": foreign["seal"]}, approval | {"seal": "é"}, altered):
            self.assertIn("out of date", self.consent.panel(forged)["error"])
        self.assertEqual([self.consent.panel(one) for one in (approval | {"seal": shown["seal"]}, agreement)], [{}, {}])
        self.assertTrue(self.gate.check("mail") and self.gate.check(TOOL))

    def test_a_private_network_needs_the_operators_word(self):
        # This is loopback, in a form that the client does not know for it.
        server = self.kit.server.replace("127.0.0.1", "127.1")
        gate = sayso.connect(self.owner, "tidy", server=server, token=self.kit.token)
        self.assertIn("SAYSO_PRIVATE_NETWORK=1", gate.check(TOOL).reason)
        with mock.patch.dict(os.environ, SAYSO_PRIVATE_NETWORK="1"):
            self.assertEqual(gate.check(TOOL).status, "held")
