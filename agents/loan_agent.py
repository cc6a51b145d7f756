"""Works out the monthly payment of a loan.

It shows a typed skill: the function's signature says what to ask for, and what comes back.
Run it with: python loan_agent.py
"""

from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from typing import Annotated

from pydantic import AfterValidator, Field

from flask_a2a import Agent

app = Agent(__name__, "Loan Agent")


@dataclass
class Payment:
    monthly: Decimal
    total: Decimal


def in_cents(amount: Decimal) -> Decimal:
    """Zeros count too, since 200.000 may be two hundred thousand."""
    if int(amount.as_tuple().exponent) < -2:
        raise ValueError("it has more than two decimal places. Use no thousands separator")
    return amount


@app.skill(examples=[{"amount": 200000, "rate": 4.5, "years": 30}])
def loan(
    amount: Annotated[Decimal, Field(gt=0, le=10**12, decimal_places=2), AfterValidator(in_cents)],
    rate: Annotated[
        Decimal, Field(ge=0, le=100, decimal_places=6, description="Yearly, in percent.")
    ],
    years: Annotated[int, Field(ge=1, le=100)] = 30,
) -> tuple[str, Payment]:
    """Works out a loan's monthly payment."""
    months, interest = years * 12, rate / 100 / 12
    exact = amount * interest / (1 - (1 + interest) ** -months) if rate else amount / months
    monthly = exact.quantize(Decimal("0.01"), ROUND_HALF_UP)
    words = f"{amount:f} at {rate.normalize():f}% over {years} years is {monthly} a month."
    return words, Payment(monthly, total=monthly * months)


if __name__ == "__main__":
    app.run(port=5005)
