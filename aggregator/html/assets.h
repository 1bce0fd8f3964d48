/* The files of style/ and script/, and viewer.html, as the build embedded them. */
#ifndef MPIPROF_HTML_ASSETS_H
#define MPIPROF_HTML_ASSETS_H

extern const char asset_page_style[], asset_mail_style[];
extern const char asset_report_style[], asset_report_script[];
extern const char asset_viewer_style[], asset_viewer_script[], asset_viewer_body[];

#endif
