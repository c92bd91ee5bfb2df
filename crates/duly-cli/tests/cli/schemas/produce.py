# mypy: disable-error-code="import-not-found, import-untyped"
"""produce.py BROKERS REGISTRY TOPIC orders|parcels: writes with Confluent's serializers."""

import importlib
import json
import sys
import sysconfig
import tempfile
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from confluent_kafka import Producer
from confluent_kafka import schema_registry as sr
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2
from grpc_tools import protoc

BROKERS, REGISTRY, TOPIC, WHAT = sys.argv[1:]
AT = datetime(2026, 1, 31, 9, 0, 0, 250000, UTC)
PREFIX = {"subject.name.strategy": sr.topic_record_subject_name_strategy}
HEADER = {**PREFIX, "schema.id.serializer": sr.header_schema_id_serializer}

registry = sr.SchemaRegistryClient({"url": REGISTRY})
producer = Producer({"bootstrap.servers": BROKERS})


def record(name: str, /, **fields: object) -> str:
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return json.dumps({"type": "record", "name": name, "fields": listed})


def compiled(name: str) -> Any:
    """The module for NAME.proto, whose well-known imports are those that Python has."""
    known = descriptor_pb2.FileDescriptorSet()
    decimal = "confluent_kafka.schema_registry.confluent.type.decimal_pb2"
    sys.modules["confluent.type.decimal_pb2"] = importlib.import_module(decimal)
    for module in [decimal, "google.type.date_pb2"]:
        importlib.import_module(module).DESCRIPTOR.CopyToProto(known.file.add())
    with tempfile.TemporaryDirectory() as out:
        Path(out, "known").write_bytes(known.SerializeToString())
        google = Path(sysconfig.get_path("purelib"), "grpc_tools", "_proto")
        flags = [f"-I{Path(__file__).parent}", f"-I{google}", f"--python_out={out}"]
        flags += [f"--descriptor_set_in={out}/known", "order.proto", "parcel.proto"]
        assert protoc.main(["protoc", *flags]) == 0
        sys.path[:0] = [out, str(Path(sr.__file__).parent)]
        return importlib.import_module(f"{name}_pb2")


def send(conf: dict[str, Any], number: int, serializer: Any, value: object) -> None:
    headers: list[tuple[str, bytes]] = []
    keys = AvroSerializer(registry, record("Key", id="long"), conf=conf)
    key = keys({"id": number}, SerializationContext(TOPIC, MessageField.KEY, headers))
    data = serializer(value, SerializationContext(TOPIC, MessageField.VALUE, headers))
    producer.produce(TOPIC, data, key, headers=headers)


def orders() -> None:
    price = {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2}
    at = {"type": "long", "logicalType": "timestamp-millis"}
    sizes = {"type": "array", "items": "int"}
    first = record("Order", id="int", price=price, at=at)
    second = record("Order", note=["null", "string"], id="long", sizes=sizes)
    old, new = (AvroSerializer(registry, s, conf=PREFIX) for s in [first, second])
    send(PREFIX, 1, old, {"id": 1, "price": Decimal("-12.30"), "at": AT})
    send(PREFIX, 2, new, {"id": 2, "note": "é", "sizes": [1, -2]})
    send(PREFIX, 3, old, {"id": 3, "price": Decimal("0.01"), "at": AT})

    # Python registers a descriptor in base64. Apicurio takes only the text, which is
    # also what Confluent's registry would hand out.
    text = sr.Schema(Path(__file__).with_name("order.proto").read_text(), "PROTOBUF")
    register = registry.register_schema_full_response

    def register_text(subject: str, schema: Any, *args: Any, **named: Any) -> Any:
        schema = text if schema.schema_type == "PROTOBUF" else schema
        return register(subject, schema, *args, **named)

    registry.register_schema_full_response = register_text
    shop = compiled("order")
    for order in [
        shop.Order(id=4, price=19.99, at=AT, sizes=[3, -4]),
        shop.Batch.Order(id=5, note={"value": ""}, price="7", sizes=[-5]),
    ]:
        send(PREFIX, order.id, ProtobufSerializer(type(order), registry, PREFIX), order)

    draft = {"$schema": "http://json-schema.org/draft-07/schema#"}
    schema = {**draft, "title": "Plain", "properties": {"id": {"type": "integer"}}}
    plain = JSONSerializer(json.dumps(schema), registry, conf=PREFIX)
    send(PREFIX, 6, plain, {"id": 6})
    send(PREFIX, 3, old, None)


def parcels() -> None:
    """Schemas that refer to others, named by ids and then by GUIDs in headers."""
    references: list[Any] = []
    for name, kind in [("geo.City", "string"), ("geo.Address", "geo.City")]:
        schema = sr.Schema(record(name, name=kind), "AVRO", references)
        registry.register_schema(f"parts/{name}", schema)
        references = [sr.SchemaReference(name, f"parts/{name}", 1)]
    schema = sr.Schema(record("Parcel", to="geo.Address"), "AVRO", references)
    parcel = compiled("parcel").Parcel(
        order={"id": 7},
        weight={"value": b"\x0f", "scale": 1},
        due={"year": 2026, "month": 2, "day": 1},
    )
    for conf in [PREFIX, HEADER]:
        avro = AvroSerializer(registry, schema, conf=conf)
        send(conf, 1, avro, {"to": {"name": {"name": "Oslo"}}})
        send(conf, 2, ProtobufSerializer(type(parcel), registry, conf), parcel)


{"orders": orders, "parcels": parcels}[WHAT]()
assert producer.flush(60) == 0
