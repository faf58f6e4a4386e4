.etlrelay/.gitignore: |
  *
.etlrelay/shop%3AShop/profile-local/lock: ''
.etlrelay/shop%3AShop/profile-local/runs/20261226T085848181892-c4b4f4/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085848181892-c4b4f4",
   "pipeline": "shop:Shop",
   "name": "shop",
   "profile": "local",
   "parameters": {},
   "status": "succeeded",
   "started": "2026-12-26T08:58:48+00:00",
   "seconds": 0.079,
   "datasets": {
    "towns": {
     "rows_read": 2
    },
    "sales": {
     "rows_read": 4
    },
    "known": {
     "rows_written": 2,
     "status": "published"
    },
    "unknown": {
     "rows_written": 1,
     "status": "published"
    },
    "bad": {
     "rows_written": 1,
     "status": "published"
    }
   },
   "steps": {
    "towns": {
     "type": "read",
     "rows_in": 2,
     "rows_out": {
      "main": 2,
      "rejected": 0
     }
    },
    "sales": {
     "type": "read",
     "rows_in": 4,
     "rows_out": {
      "main": 3,
      "rejected": 1
     }
    },
    "located": {
     "type": "python",
     "rows_in": 3,
     "rows_out": {
      "known": 2,
      "unknown": 1
     },
     "identities": {
      "known": "locate@2.0.0#known",
      "unknown": "locate@2.0.0#unknown"
     }
    },
    "again": {
     "type": "python",
     "rows_in": 2,
     "rows_out": {
      "kept": 2
     },
     "identities": {
      "kept": "keep@1.0.0#kept"
     }
    },
    "known": {
     "type": "write",
     "rows_in": 2,
     "rows_out": {
      "main": 2,
      "rejected": 0
     }
    },
    "unknown-flow[0]": {
     "type": "from",
     "rows_in": 1,
     "rows_out": {
      "main": 1
     }
    },
    "unknown": {
     "type": "write",
     "rows_in": 1,
     "rows_out": {
      "main": 1,
      "rejected": 0
     }
    },
    "bad-flow[0]": {
     "type": "from",
     "rows_in": 1,
     "rows_out": {
      "main": 1
     }
    },
    "bad": {
     "type": "write",
     "rows_in": 1,
     "rows_out": {
      "main": 1,
      "rejected": 0
     }
    }
   },
   "diagnostics": [
    {
     "severity": "notice",
     "code": "notice",
     "message": "dataset \"sales\" (sales.jsonl): the contract leaves out \"Tag\", \"mail\", \"lines\", \"flag\", \"share\", \"opens\", \"local\", \"extra\"",
     "file": "shop.py",
     "line": 83,
     "column": 9
    }
   ]
  }
.etlrelay/shop%3AShop/profile-local/runs/20261226T085849428779-8a5d15/record.json: |-
  {
   "format_version": 1,
   "id": "20261226T085849428779-8a5d15",
   "pipeline": "shop:Shop",
   "name": "shop",
   "profile": "local",
   "parameters": {},
   "status": "running",
   "started": "2026-12-26T08:58:49+00:00",
   "seconds": 0.0,
   "datasets": {},
   "steps": {},
   "diagnostics": []
  }
.etlrelay/shop%3AShop/profile-local/state.json: |-
  {
   "format_version": 1,
   "positions": {},
   "delivered": {
    "known": {
     "config": {
      "type": "file",
      "path": "out/known.jsonl",
      "mode": "append"
     },
     "recipe": "c1b634209514dd56cb385a02685df71f1cfcad0e70351c21b48862eca30f91cc"
    },
    "unknown": {
     "config": {
      "type": "file",
      "path": "out/unknown.jsonl",
      "mode": "append"
     },
     "recipe": "923b22c229d2f176e5d69b3b2b2a79a42ba8eeef4080d6edc38e515a3b2ef7c6"
    },
    "bad": {
     "config": {
      "type": "file",
      "path": "out/bad.jsonl",
      "mode": "append"
     },
     "recipe": "bb60bf22446791a4d17abfe9742abe35dd25383cb8d0374bd8d3501fe1dbee79"
    }
   },
   "fingerprint": "6fd20fb92fbe9d8757f4c6e053385034e4929a4264ec8e5c3fde11e2bf6c6b14"
  }
out/bad.jsonl: |
  {"position":"sales.jsonl:4","input":"{\"n\": -4, \"shop\": \"b\", \"Tag\": \"15.03.2026\", \"sold\": \"2026-03-15T11:00:00Z\", \"price\": 8.00, \"mail\": \"d@example.org\", \"tags\": [\"z\"], \"buyer\": {\"name\": \"Di\", \"card\": \"3456\"}, \"lines\": []}","reason_code":"gt","reason":"n must be greater than 0","violations":[{"field":"n","code":"gt","message":"n must be greater than 0"}]}
  {"position":"sales.jsonl:4","input":"{\"n\": -4, \"shop\": \"b\", \"Tag\": \"15.03.2026\", \"sold\": \"2026-03-15T11:00:00Z\", \"price\": 8.00, \"mail\": \"d@example.org\", \"tags\": [\"z\"], \"buyer\": {\"name\": \"Di\", \"card\": \"3456\"}, \"lines\": []}","reason_code":"gt","reason":"n must be greater than 0","violations":[{"field":"n","code":"gt","message":"n must be greater than 0"}]}
out/known.jsonl: |
  {"n":1}
  {"n":2}
  {"n":1}
  {"n":2}
out/unknown.jsonl: |
  {"n":3}
  {"n":3}
sales.jsonl: |
  {"n": 1, "shop": "a", "Tag": "14.03.2026", "sold": "2026-03-14T09:00:00Z", "price": 1.50, "mail": "a@example.org", "tags": ["x", "y"], "buyer": {"name": "Ann", "card": "1234"}, "lines": [{"sku": "p", "count": 1}], "flag": true, "share": 0.5, "opens": "08:00:00", "local": "2026-03-14T10:00:00", "extra": {"k": 1}}
  {"n": 2, "shop": "a", "Tag": "14.03.2026", "sold": "2026-03-14T09:30:00Z", "price": 2.25, "mail": "b@example.org", "tags": ["x"], "buyer": {"name": "Bo", "card": "5678"}, "lines": [{"sku": "q", "count": 2}]}
  {"n": 3, "shop": "c", "Tag": "15.03.2026", "sold": "2026-03-15T09:00:00Z", "price": 4.00, "mail": "c@example.org", "tags": ["z"], "buyer": {"name": "Cy", "card": "9012"}, "lines": []}
  {"n": -4, "shop": "b", "Tag": "15.03.2026", "sold": "2026-03-15T11:00:00Z", "price": 8.00, "mail": "d@example.org", "tags": ["z"], "buyer": {"name": "Di", "card": "3456"}, "lines": []}
shop.py: |
  from decimal import Decimal
  from typing import Annotated, Literal

  from pydantic import AwareDatetime, Field, SecretStr

  from etlrelay_flow import (
      Column,
      DataContract,
      Extract,
      Flow,
      Input,
      Load,
      Output,
      Profile,
      Transformation,
      TransformationOutputs,
  )


  class Buyer(DataContract):
      name: Annotated[str, Field(min_length=1)]
      card: SecretStr


  class Purchase(DataContract, version="1.1.0"):
      n: Annotated[int, Field(gt=0), Column("int32", unique=True)]
      shop: Literal["a", "b", "c"]
      sold: AwareDatetime
      price: Annotated[Decimal, Field(max_digits=9, decimal_places=2)]
      tags: list[str] | None
      buyer: Buyer


  class Town(DataContract):
      shop: str
      town: str


  class Number(DataContract):
      n: int


  class Locate(Transformation, version="2.0.0"):
      purchases: Input[Purchase]
      towns: Input[Town]
      known: Output[Number] = Output(lineage={"n": ["n"]})
      unknown: Output[Number]


  @Locate.implementation("sql")
  def locate(purchases, towns):
      query = "SELECT n FROM purchases WHERE shop {} (SELECT shop FROM towns)"
      return TransformationOutputs(known=query.format("IN"), unknown=query.format("NOT IN"))


  class Keep(Transformation):
      rows: Input[Number]
      kept: Output[Number]


  @Keep.implementation("arrow")
  def keep(rows):
      return rows


  def head(rows, count=1, towns=None):
      return rows.select(["n"]).slice(0, count)


  class Shop(Flow):
      sales: Extract[Purchase] = Extract(asset="sales", max_rejected=1)
      towns: Extract[Town] = Extract(asset="towns")
      located = Locate.step(purchases=sales, towns=towns)
      again = Keep.step(rows=located.known)
      known: Load[Number] = Load(input=again.kept, asset="known")
      unknown: Load[Number] = Load(input=located.unknown, asset="unknown")
      bad = Load(input=sales.rejected, asset="bad")


  local = Profile(
      name="local",
      assets={
          "sales": {"type": "file", "path": "sales.jsonl"},
          "towns": {"type": "file", "path": "shops.csv"},
          **{
              name: {"type": "file", "path": f"out/{name}.jsonl", "mode": "append"}
              for name in ("known", "unknown", "bad")
          },
      },
  )
shops.csv: |
  shop,town
  a,Aarhus
  b,Bergen
