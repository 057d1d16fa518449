from django.urls import include, path

from notifications import channel_apps, views

urlpatterns = [
    path("settings/notifications", views.my_notifications, name="my_notifications"),
    path("settings/deliveries", views.deliveries, name="deliveries"),
    *(path("", include(f"{app}.urls")) for app in channel_apps()),
]
