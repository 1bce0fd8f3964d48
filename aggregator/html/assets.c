#include "aggregator/html/assets.h"

const char asset_page_style[] =
#include "embedded/page.css.inc"
    ;

const char asset_mail_style[] =
#include "embedded/mail.css.inc"
    ;

const char asset_report_style[] =
#include "embedded/report.css.inc"
    ;

const char asset_report_script[] =
#include "embedded/report.js.inc"
    ;

const char asset_viewer_style[] =
#include "embedded/viewer.css.inc"
    ;

const char asset_viewer_script[] =
#include "embedded/viewer.js.inc"
    ;

const char asset_viewer_body[] =
#include "embedded/viewer.html.inc"
    ;
