"""Watch a job: make what its ranks load, and judge the records that they leave."""
