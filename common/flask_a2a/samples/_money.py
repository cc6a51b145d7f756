"""The ways to write a currency."""

import re

CODES = "USD|EUR|GBP|JPY|INR|CHF|CAD|AUD|NZD|CNY|HKD|SGD|KRW|SEK|NOK|DKK|PLN|CZK|MXN|BRL|ZAR|THB"
SIGN = r"(?:(?-i:\b[A-Z][A-Z]?)?\$|[£¥₠-₿])"  # $, CA$ and €
WORD = rf"(?<![a-z])(?:{CODES}|dollars?|euros?|pounds?|yen)(?![a-z])"  # USD and euros
MONEY = rf"(?:(?=[^\d\s,.])(?:{SIGN}|{WORD}))"  # The look ahead only saves time.
CURRENCY = re.compile(MONEY, re.IGNORECASE)

# ISO 4217, as in Debian's iso-codes. Many are also words, such as ALL, PEN and TRY, so those that
# CODES lacks count only in a table, and only in capitals.
_ALL_CODES = """
    AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BOV BRL BSD BTN BWP
    BYN BZD CAD CDF CHE CHF CHW CLF CLP CNY COP COU CRC CUC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB
    EUR FJD FKP GBP GEL GHS GIP GMD GNF GTQ GYD HKD HNL HRK HTG HUF IDR ILS INR IQD IRR ISK JMD JOD
    JPY KES KGS KHR KMF KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL MGA MKD MMK MNT MOP MRU
    MUR MVR MWK MXN MXV MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RON RSD
    RUB RWF SAR SBD SCR SDG SEK SGD SHP SLE SLL SOS SRD SSP STN SVC SYP SZL THB TJS TMT TND TOP TRY
    TTD TWD TZS UAH UGX USD USN UYI UYU UYW UZS VED VES VND VUV WST XAF XAG XAU XBA XBB XBC XBD XCD
    XDR XOF XPD XPF XPT XSU XUA YER ZAR ZMW ZWL
"""
ALL_CODES = set(_ALL_CODES.split())

CODE_OF = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR"}
CODE_OF |= {"DOLLAR": "USD", "EURO": "EUR", "POUND": "GBP", "YEN": "JPY"}


def currency_code(currency: str) -> str:
    """One name for $, USD and dollars."""
    name = currency.strip().upper().removesuffix("S")
    return CODE_OF.get(name, name)
