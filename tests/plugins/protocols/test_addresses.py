"""The policy as a pure function. Nothing here opens a socket."""

import pytest

from crawlerd.plugins.protocols.addresses import AddressPolicy, grants_of, is_public


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.169.254", "100.64.0.1"),
        *("192.0.0.192", "224.0.0.1", "255.255.255.255", "198.18.0.1", "168.63.129.16"),
        *("::1", "::", "fe80::1", "fec0::1", "fd00:ec2::254", "ff02::1", "::ffff:10.0.0.1", "::10.0.0.1"),
        *("64:ff9b::a00:1", "2002:a00:1::", "2001::1"),
    ],
)
def test_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize(
    "address", ["93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34", "64:ff9b::5db8:d822"]
)
def test_public(address):
    assert is_public(address)


def test_a_seed_grants_only_the_address_and_port_that_it_names():
    policy = AddressPolicy([], {*grants_of("http://localhost:8000/"), *grants_of("https://10.0.0.5/")})
    assert [policy.refusal(*to) for to in (("127.0.0.1", 8000), ("::1", 8000), ("10.0.0.5", 443))] == [
        None
    ] * 3
    assert "fetch.allow_networks" in policy.refusal("127.0.0.1", 8001)
    assert policy.refusal("10.0.0.6", 443)
    assert grants_of("http://intranet.test/") == []


def test_allow_networks():
    policy = AddressPolicy(["10.0.0.0/8"], set())
    assert policy.refusal("::ffff:10.9.9.9", 22) is None
    assert policy.refusal("192.168.0.1", 80)
