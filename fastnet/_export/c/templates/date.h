/* The seconds since 1970 at which a day of the years 1 to 9999 starts, or infinity if there is no such day. Add the time
   of day. If training's times had a zone, subtract the offset from UTC as well. */
double net_date(int year, int month, int day);
