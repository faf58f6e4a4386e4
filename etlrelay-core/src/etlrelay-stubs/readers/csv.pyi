from etlrelay_csv import CsvReader as CsvReader
