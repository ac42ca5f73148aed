"""Black-box tests of `tributary run`, judged by Apache Hudi and hudi-rs."""
