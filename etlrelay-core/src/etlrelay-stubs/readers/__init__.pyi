from etlrelay_csv import CsvReader as CsvReader
from etlrelay_parquet import ParquetReader as ParquetReader
from etlrelay.v1.yaml_reader import YamlDocumentError as YamlDocumentError
from etlrelay.v1.yaml_reader import YamlReader as YamlReader
