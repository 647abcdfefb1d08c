
DROP PROCEDURE predrel._operator;
