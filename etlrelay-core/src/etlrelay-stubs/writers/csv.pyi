from etlrelay_csv import CsvWriter as CsvWriter
