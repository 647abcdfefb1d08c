
DROP PROCEDURE predrel._declare, predrel._operator;
