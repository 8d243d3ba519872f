double net_date(int year, int month, int day)
{
    static const int before_month[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    if (year < 1 || year > 9999 || month < 1 || month > 12) return HUGE_VAL;
    const int is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if (day < 1 || day > before_month[month] - before_month[month - 1] + (is_leap && month == 2)) return HUGE_VAL;
    const long years = year - 1, before_1970 = 719162;
    const long before_year = 365 * years + years / 4 - years / 100 + years / 400;
    return 86400.0 * (double)(before_year + before_month[month - 1] + (is_leap && month > 2) + day - 1 - before_1970);
}
