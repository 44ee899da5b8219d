from tests.support.paths import program
from tests.support.process import run
from tests.support.web import Service


def test_the_shop(keep, tmp_path):
    shop = Service(program("example_shop"), JWT_SECRET="s" * 32, CATALOGUE=tmp_path / "c", PRICE=3)
    keep(shop.process)
    token = shop.started().request("POST", "/guests").body.decode()
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    reply = shop.request("POST", "/api/items/1/orders", b'{"count":2}', headers)
    assert reply.json == {"buyer": "guest", "total": 6}
    assert reply.headers["Cache-Control"] == "no-store"
    shop.request("POST", "/api/items/13/orders", b'{"count":2}', headers).problem(409)
    assert shop.request("POST", "/api/items/1/orders", b'{"count":0}', headers).json["errors"] == [
        {"field": "count", "message": "count must be from 1 to 99"}]
    assert shop.get("/prices.csv").body.endswith(b"99,297\r\n")
    with shop.connect().begin("GET", "/offers") as offers:
        offers.read_head()
        assert offers.read_chunk() == b"event: offer\ndata: 2 for 1\n\n"

    (tmp_path / "c/a.txt").write_text("apples")
    assert shop.get("/catalogue/a.txt").body == b"apples"
    assert shop.get("/ready").status == 200
    (tmp_path / "c").rename(tmp_path / "gone")
    shop.get("/ready").problem(503)


def test_the_shop_refuses_a_short_secret():
    assert "JWT_SECRET" in run(program("example_shop"), env={"JWT_SECRET": "s"}, expect=2).stderr
