from etlrelay_flow import DataContract, Extract, Flow, Load


class Row(DataContract):
    n: int


class Copy(Flow):
    source: Extract[Row] = Extract(asset="source")
    target: Load[Row] = Load(input=source, asset="target")
