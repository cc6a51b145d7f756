"""Pretends to refund an order, once you have approved that. It refunds nothing real.

It shows steps that are done once, an approval, and a task that outlives its process.
Run it with: python refund_agent.py
Stop it while it waits for the bank, and start it again: the task completes, and pays only once.
"""

from flask_a2a import Agent, Rejected, Turn

app = Agent(__name__, "Refund Agent")

ORDERS = {"A1": "$25.00", "B2": "$140.00"}
BANK_SECONDS = 3


@app.skill(resume=True, examples=["A1", "B2"])
def refund(turn: Turn) -> str:
    """Takes an order's id, and asks before it pretends to pay the order back."""
    # The answer calls this function again from its top, with "yes" as turn.text. So does a
    # restart. A step that has finished is not run again then, and gives its stored result.
    order = turn.step("look up", find_order, turn.text)
    if not turn.confirm(f"Refund {order['total']} on {order['id']}?"):
        raise Rejected("Nothing was refunded.")
    receipt = turn.step("pay", pay_back, order["id"], reference=f"DEMO-{turn.task_id}")
    turn.progress("Waiting for the bank")
    turn.sleep(BANK_SECONDS)
    return f"{receipt}\nThis is a demonstration: nothing real was refunded."


def find_order(text: str) -> dict[str, str]:
    order_id = text.strip().upper()
    if order_id not in ORDERS:
        raise Rejected(f"Send an order's id alone. The orders are {' and '.join(ORDERS)}.")
    return {"id": order_id, "total": ORDERS[order_id]}


def pay_back(order_id: str, reference: str) -> str:
    """A step that is cut off runs again. Give a real bank the reference, so that it can tell."""
    app.logger.info("Pretending to pay back %s", order_id)
    return f"Refunded {ORDERS[order_id]} on {order_id}. Reference: {reference}"


if __name__ == "__main__":
    app.run(port=5009)
